//! What happens by itself as time passes: commits, streaming, replay, repairs and faults.

use fastrand::Rng;

use super::archive::Archive;
use super::history::{Fault, Flaw, History, Kind, Target};
use super::machine::{Entry, Machine, Process, Shutdown, Stream};
use super::oracle::Oracle;
use crate::model::{Policy, RepairKind};

const STEP: u64 = 400;
const RECEIVER_TIMEOUT: u64 = 60_000;

pub struct World {
    pub now: u64,
    next_step: u64,
    pub machines: Vec<Machine>,
    pub record: Option<String>,
    pub archive: Archive,
    pub policy: Policy,
    pub flaw: Option<Flaw>,
    pub faults: Vec<Fault>,
    /// What the administrator does once Pacemaker has stopped a node.
    pub chores: Vec<(usize, Kind)>,
    pub wanted_primary: Option<usize>,
    /// When the last fault that ends at all does so.
    pub calm_at: u64,
    pub random: Rng,
    pub oracle: Oracle,
    /// The first record of each timeline that was begun by hand, with its LSN.
    strays: Vec<(usize, Entry)>,
    last_id: u32,
}

pub fn name(node: usize) -> String {
    format!("n{node}")
}

pub fn index(name: &str) -> usize {
    name[1..].parse().unwrap()
}

impl World {
    pub fn new(history: &History, is_traced: bool) -> Self {
        let mut machines = vec![Machine::default(); history.nodes];
        machines[0].wal = vec![Entry { timeline: 1, id: 0 }];
        Self {
            now: 1000,
            next_step: 0,
            machines,
            record: None,
            archive: Archive {
                is_strict: history.seed.is_multiple_of(2),
                ..Archive::default()
            },
            policy: history.policy.clone(),
            flaw: history.flaw,
            faults: history.faults.clone(),
            chores: Vec::new(),
            wanted_primary: None,
            calm_at: history
                .faults
                .last()
                .map_or(0, |fault| fault.second * 1000 + 20_000),
            random: Rng::with_seed(history.seed),
            oracle: Oracle::new(is_traced),
            strays: Vec::new(),
            last_id: 0,
        }
    }

    pub fn trace(&mut self, node: usize, text: impl FnOnce() -> String) {
        self.oracle
            .note(self.now, || format!("{} {}", name(node), text()));
    }

    pub fn primary(&self) -> Option<usize> {
        self.machines
            .iter()
            .position(|machine| machine.process == Process::Primary)
    }

    pub fn followers(&self, source: usize) -> Vec<usize> {
        let follows = |node: &usize| {
            self.machines[*node]
                .stream
                .is_some_and(|it| it.source == source && it.dead_since.is_none())
        };
        (0..self.machines.len()).filter(follows).collect()
    }

    pub fn are_linked(&self, a: usize, b: usize) -> bool {
        self.machines[a].is_reachable() && self.machines[b].is_reachable()
    }

    pub fn is_full(&self, node: usize) -> bool {
        self.now < self.machines[node].full_until
    }

    pub fn flows(&self, a: usize, b: usize) -> bool {
        self.are_linked(a, b)
            && self.now >= self.machines[a].lags_until.max(self.machines[b].lags_until)
    }

    pub fn append(&mut self, node: usize, timeline: Option<u32>) -> usize {
        self.last_id += 1;
        let machine = &mut self.machines[node];
        machine.wal.push(Entry {
            timeline: timeline.unwrap_or_else(|| machine.end().timeline),
            id: self.last_id,
        });
        machine.replayed = machine.wal.len();
        machine.mark_ready();
        machine.wal.len()
    }

    pub fn pass(&mut self, millis: u64) {
        self.now += millis;
        while self.next_step <= self.now {
            self.next_step += STEP;
            self.strike(None);
            (0..self.machines.len()).for_each(|node| self.run_machine(node));
            self.oracle.count_writers(&self.machines);
        }
    }

    fn run_machine(&mut self, node: usize) {
        self.work_on_repair(node);
        let machine = &mut self.machines[node];
        match machine.process {
            Process::Recovering { until } if self.now >= until => {
                (machine.process, machine.replayed, machine.is_backup) =
                    (Process::Standby, machine.wal.len(), false);
            }
            Process::Stopping => self.shut_down(node),
            Process::Standby => self.replicate(node),
            Process::Primary => {
                self.commit(node);
                self.run_archiver(node);
            }
            _ => {}
        }
    }

    fn commit(&mut self, node: usize) {
        if self.random.bool() && !self.is_full(node) {
            let lsn = self.append(node, None);
            self.machines[node].waiting.push(lsn);
        }
        let names = self.machines[node].names.as_ref();
        let confirmed = names.map(|names| {
            let streams = names
                .iter()
                .filter_map(|standby| self.machines[*standby].stream);
            let live =
                streams.filter(|stream| stream.source == node && stream.dead_since.is_none());
            let mut flushed: Vec<usize> = live.map(|it| it.flushed).collect();
            flushed.sort();
            flushed
                .into_iter()
                .nth_back(self.machines[node].required - 1)
                .unwrap_or(0)
        });
        let machine = &mut self.machines[node];
        let count = machine
            .waiting
            .iter()
            .take_while(|lsn| confirmed.is_none_or(|confirmed| **lsn <= confirmed))
            .count();
        if let Some(lsn) = machine.waiting.drain(..count).next_back() {
            let is_promised =
                confirmed.is_some() || (machine.required == 0 && machine.names.is_none());
            self.oracle.acknowledge(
                self.now,
                lsn,
                machine.wal[lsn - 1],
                confirmed.is_some(),
                is_promised,
            );
        }
    }

    pub fn replicate(&mut self, node: usize) {
        if self.is_full(node) {
            self.machines[node].stream = None;
            return;
        }
        let is_blocked = self.now < self.machines[node].query_until;
        let machine = &mut self.machines[node];
        // Only the process that replays WAL notices a new source, and only once it has replayed all.
        if !is_blocked {
            machine.replayed = machine.wal.len();
            machine.stream = machine
                .stream
                .filter(|stream| Some(stream.source) == machine.source);
        }
        let Some(mut stream) = machine.stream.or_else(|| {
            let source = machine.source.filter(|_| !is_blocked)?;
            Some(Stream {
                source,
                flushed: 0,
                dead_since: None,
            })
        }) else {
            return;
        };
        let own = &self.machines[node];
        let source = &self.machines[stream.source];
        // With its replay held, it gets no further than the end of its timeline.
        let is_stuck = is_blocked && source.is_open() && own.end().timeline < source.end().timeline;
        let is_new = own.stream.is_none();
        if stream.dead_since.is_some() || !self.are_linked(node, stream.source) {
            let is_alive =
                !is_new && self.now < *stream.dead_since.get_or_insert(self.now) + RECEIVER_TIMEOUT;
            self.machines[node].stream = is_alive.then_some(stream);
        } else if !source.is_open() || own.wal.len() < source.oldest || is_stuck {
            self.machines[node].stream = None;
        } else if !own.is_prefix_of(source) {
            // For a moment it passes for a standby that has flushed all that it has replayed.
            stream.flushed = own.wal.len();
            self.machines[node].stream =
                (is_new && own.end().timeline < source.end().timeline).then_some(stream);
        } else {
            let flows = self.flows(node, stream.source) && self.random.u8(..4) > 0;
            let news = if flows {
                source.wal[own.wal.len()..].to_vec()
            } else {
                Vec::new()
            };
            let claimed = source.wal.len();
            let machine = &mut self.machines[node];
            machine.wal.extend(news);
            stream.flushed = if self.flaw == Some(Flaw::LyingDisks) {
                claimed
            } else {
                machine.wal.len()
            };
            machine.replayed = if is_blocked {
                machine.replayed
            } else {
                machine.wal.len()
            };
            (machine.stream, machine.has_received) = (Some(stream), true);
        }
    }

    pub fn shut_down(&mut self, node: usize) {
        let process = self.machines[node].process;
        if process == Process::Primary {
            self.append(node, None);
            for standby in self.followers(node) {
                let is_held = self.now < self.machines[standby].query_until;
                if self.flows(node, standby)
                    && self.machines[standby].is_prefix_of(&self.machines[node])
                    && !is_held
                {
                    self.machines[standby].wal = self.machines[node].wal.clone();
                }
            }
        }
        let machine = &mut self.machines[node];
        machine.shutdown = match process {
            Process::Primary => Shutdown::AsPrimary,
            Process::Standby | Process::Stopping => Shutdown::AsStandby,
            _ => machine.shutdown,
        };
        self.halt(node, Process::Down);
    }

    /// The server ends, and its connections close.
    fn halt(&mut self, node: usize, process: Process) {
        self.machines[node].halt(process);
        for standby in self.followers(node) {
            self.machines[standby].stream = None;
        }
    }

    fn work_on_repair(&mut self, node: usize) {
        let Some(mut job) = self.machines[node]
            .job
            .take_if(|job| !job.is_done && !job.has_failed)
        else {
            return;
        };
        job.has_failed = !self.are_linked(node, job.source) || !self.machines[job.source].is_open();
        job.is_done = !job.has_failed && self.now >= job.ends;
        if job.is_done {
            let source = &self.machines[job.source];
            let mut wal = source.wal.clone();
            let debt = source.end();
            // As from clone_command.
            if job.kind == RepairKind::Copy && self.random.u8(..3) == 0 {
                wal.truncate(
                    self.random
                        .usize(source.oldest.clamp(1, wal.len())..=wal.len()),
                );
                self.oracle.damage(node);
            }
            let machine = &mut self.machines[node];
            machine.debt = debt;
            (machine.wal, machine.shutdown, machine.has_standby_signal) =
                (wal, Shutdown::Unclean, true);
            *if job.kind == RepairKind::Rewind {
                &mut self.oracle.tally.rewinds
            } else {
                &mut self.oracle.tally.copies
            } += 1;
        } else if !job.has_failed && (job.kind == RepairKind::Copy || job.ends < self.now + 1000) {
            self.machines[node].wal.clear();
            self.oracle.damage(node);
        }
        self.machines[node].job = Some(job);
    }

    /// Lets the faults happen that are due, or that wait for this action of this node.
    pub fn strike(&mut self, moment: Option<(usize, &str)>) {
        let now = self.now;
        let primary = self.primary();
        let victim = |fault: &Fault| match (fault.target, moment) {
            _ if now < fault.second * 1000 => None,
            (Target::Before(wanted), Some((node, action))) if wanted == action => Some(node),
            (Target::Before(_), _) => None,
            (Target::Primary, _) => primary,
            (Target::Node(node), _) => Some(node),
        };
        while let Some((place, node)) = self
            .faults
            .iter()
            .enumerate()
            .find_map(|(place, it)| Some((place, victim(it)?)))
        {
            let fault = self.faults.remove(place);
            self.trace(node, || {
                format!("FAULT {:?} for {:?} s", fault.kind, fault.lasts)
            });
            self.calm_at = self.calm_at.max(now + fault.lasts.unwrap_or(0) * 1000);
            self.oracle.disturb(node, fault.kind);
            self.inflict(
                node,
                fault.kind,
                fault.lasts.map_or(u64::MAX, |seconds| now + seconds * 1000),
            );
        }
        if now >= self.calm_at {
            self.faults.clear();
        }
    }

    fn inflict(&mut self, node: usize, kind: Kind, until: u64) {
        let machine = &mut self.machines[node];
        let extend = |time: &mut u64| *time = until.max(*time);
        match kind {
            Kind::PowerLoss | Kind::Partition => {
                extend(&mut machine.away_until);
                if kind == Kind::PowerLoss {
                    machine.lose_power()
                } else if !machine.is_off && !machine.is_cut_off {
                    machine.is_cut_off = true;
                    machine.own_record = self
                        .record
                        .clone()
                        .filter(|_| machine.process == Process::Primary);
                }
                for stream in self
                    .machines
                    .iter_mut()
                    .filter_map(|it| it.stream.as_mut())
                    .filter(|it| it.source == node)
                {
                    stream.dead_since.get_or_insert(self.now);
                }
            }
            Kind::RackLoss => {
                let other =
                    (node + self.random.usize(1..self.machines.len())) % self.machines.len();
                self.oracle.disturb(other, kind);
                [node, other]
                    .into_iter()
                    .for_each(|victim| self.inflict(victim, Kind::PowerLoss, until));
            }
            Kind::ServerCrash if machine.process != Process::Down && !machine.is_off => {
                self.halt(node, Process::Crashed)
            }
            Kind::CrashAndBan => {
                extend(&mut machine.away_until);
                self.inflict(node, Kind::ServerCrash, until);
            }
            Kind::ArchiveDown => extend(&mut self.archive.down_until),
            Kind::DiskFull => extend(&mut machine.full_until),
            Kind::Lag => extend(&mut machine.lags_until),
            Kind::SlowRecovery => extend(&mut machine.slow_until),
            Kind::LongQuery if machine.process == Process::Standby => {
                machine.query_until = u64::MAX
            }
            Kind::Timeout => machine.is_timed_out = true,
            Kind::LostAttributes => self
                .machines
                .iter_mut()
                .for_each(|it| (it.report, it.lead, it.archive_news) = (None, None, None)),
            Kind::ToolsFail => extend(&mut machine.toolless_until),
            Kind::Standby => extend(&mut machine.away_until),
            Kind::Switchover => self.wanted_primary = Some((node + 1) % self.machines.len()),
            Kind::LiftSync if machine.process == Process::Primary => machine.names = None,
            Kind::Requorum if self.policy.is_sync => {
                self.policy.sync_standbys = self
                    .random
                    .usize(1..self.machines.len() - self.policy.never_sync.len());
            }
            Kind::CopyRequest
                if machine.process == Process::Standby
                    && self.oracle.last_primary != Some(node) =>
            {
                machine.copy_request = Some(self.now.to_string());
            }
            Kind::WalRemoved if machine.process == Process::Primary => {
                machine.oldest = machine.wal.len()
            }
            Kind::DiskLoss | Kind::Stray | Kind::Restore => {
                extend(&mut machine.away_until);
                self.chores.push((node, kind));
            }
            _ => {}
        }
    }

    pub fn do_chore(&mut self, node: usize, kind: Kind) {
        let is_last_primary = self.oracle.last_primary == Some(node);
        let machine = &mut self.machines[node];
        match kind {
            Kind::DiskLoss => machine.wal.clear(),
            Kind::Stray
                if !machine.wal.is_empty()
                    && !is_last_primary
                    && self.oracle.last_primary.is_some() =>
            {
                (machine.shutdown, machine.has_standby_signal) = (Shutdown::AsPrimary, false);
                let timeline = machine.end().timeline + 1;
                let lsn = self.append(node, Some(timeline));
                self.strays.push((lsn, self.machines[node].wal[lsn - 1]));
                for _ in 0..20 {
                    self.append(node, Some(timeline));
                }
            }
            Kind::Restore if is_last_primary && !machine.wal.is_empty() => {
                machine
                    .wal
                    .truncate(self.random.usize(1..=machine.wal.len()));
                (machine.is_backup, machine.shutdown, machine.oldest) =
                    (true, Shutdown::Unclean, 0);
            }
            _ => return,
        }
        self.trace(node, || format!("CHORE {kind:?}"));
        self.oracle.damage(node);
        self.remove_twins();
    }

    /// Nothing in PostgreSQL tells two timelines apart that have one number and begin at one point. Only a promotion by
    /// hand makes such a twin, and the guide says to empty its node.
    pub fn remove_twins(&mut self) {
        for (lsn, first) in self.strays.clone() {
            let is_twin = |other: &Machine| {
                other
                    .wal
                    .get(lsn - 1)
                    .is_some_and(|it| it.timeline == first.timeline && it.id != first.id)
            };
            let is_planned = self
                .record
                .as_ref()
                .is_some_and(|it| it.contains(&format!("timeline={} ", first.timeline)));
            let begins_there =
                |other: &Machine| is_twin(other) && other.wal[lsn - 2].timeline != first.timeline;
            let has_twin = self.machines.iter().any(begins_there)
                || (is_planned && self.oracle.fork.is_some_and(|(fork, _)| fork + 1 == lsn));
            let holders = (0..self.machines.len())
                .filter(|node| has_twin && self.machines[*node].holds(lsn, first));
            for node in holders.collect::<Vec<_>>() {
                self.halt(node, Process::Crashed);
                self.machines[node].wal.clear();
                self.machines[node].report = None;
                self.oracle.damage(node);
            }
        }
    }
}
