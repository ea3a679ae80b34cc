//! What happens by itself as time passes: commits, streaming, replay, repairs and faults.

use fastrand::Rng;
use ocfkit_pg_core::model::{Policy, RepairKind, WalFile};

use crate::archive::Archive;
use crate::history::{Fault, FaultHistory, FaultKind, Flaw};
use crate::machine::{Machine, Process, RecordAt, Shutdown, Stream, WalRecord};
use crate::names::node_name;
use crate::oracle::Oracle;

const STEP: u64 = 400;
const RECEIVER_TIMEOUT: u64 = 60_000;

/// The nodes, the network between them, the CIB and the archive.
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
    pub manual_tasks: Vec<(usize, FaultKind)>,
    pub wanted_primary: Option<usize>,
    /// When the last fault that ends at all does so.
    pub calm_at: u64,
    pub random: Rng,
    pub oracle: Oracle,
    /// The first record of each timeline that was begun by hand.
    pub strays: Vec<RecordAt>,
    last_id: u32,
}

impl World {
    pub fn new(history: &FaultHistory, is_traced: bool) -> Self {
        let mut machines = vec![Machine::default(); history.nodes];
        machines[0].wal = vec![WalRecord { timeline: 1, id: 0 }];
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
            manual_tasks: Vec::new(),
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
            .note(self.now, || format!("{} {}", node_name(node), text()));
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
                .is_some_and(|stream| stream.is_live_from(source))
        };
        (0..self.machines.len()).filter(follows).collect()
    }

    pub fn are_linked(&self, a: usize, b: usize) -> bool {
        self.machines[a].is_reachable() && self.machines[b].is_reachable()
    }

    pub fn is_full(&self, node: usize) -> bool {
        self.now < self.machines[node].full_until
    }

    pub fn is_flowing(&self, a: usize, b: usize) -> bool {
        self.are_linked(a, b)
            && self.now >= self.machines[a].lags_until.max(self.machines[b].lags_until)
    }

    pub fn append(&mut self, node: usize, timeline: Option<u32>) -> usize {
        self.last_id += 1;
        let machine = &mut self.machines[node];
        machine.wal.push(WalRecord {
            timeline: timeline.unwrap_or_else(|| machine.end().timeline),
            id: self.last_id,
        });
        machine.replayed = machine.wal.len();
        machine.mark_ready();
        machine.wal.len()
    }

    pub fn advance(&mut self, millis: u64) {
        self.now += millis;
        while self.next_step <= self.now {
            self.next_step += STEP;
            self.trigger_faults(None);
            for node in 0..self.machines.len() {
                self.run_machine(node);
            }
            self.oracle.count_writers(&self.machines);
        }
    }

    fn run_machine(&mut self, node: usize) {
        self.work_on_repair(node);
        let machine = &mut self.machines[node];
        match machine.process {
            Process::Recovering { until } if self.now >= until => {
                machine.process = Process::Standby;
                machine.replayed = machine.wal.len();
                machine.is_backup = false;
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
        let confirmed = self.confirmed_lsn(node);
        let machine = &mut self.machines[node];
        let is_confirmed = |lsn: &&usize| confirmed.is_none_or(|confirmed| **lsn <= confirmed);
        let count = machine.waiting.iter().take_while(is_confirmed).count();
        let Some(lsn) = machine.waiting.drain(..count).next_back() else {
            return;
        };
        let has_waited = confirmed.is_some();
        let is_promised = has_waited || (machine.required == 0 && machine.names.is_none());
        self.oracle
            .acknowledge(self.now, machine.record_at(lsn), has_waited, is_promised);
    }

    /// How far enough standbys have confirmed the WAL of a primary. `None` if its commits wait for
    /// nobody.
    fn confirmed_lsn(&self, node: usize) -> Option<usize> {
        let primary = &self.machines[node];
        let standbys = primary.names.as_ref()?.iter();
        let mut flushed: Vec<usize> = standbys
            .filter_map(|standby| self.machines[*standby].stream)
            .filter(|stream| stream.is_live_from(node))
            .map(|stream| stream.flushed)
            .collect();
        flushed.sort();
        Some(
            flushed
                .into_iter()
                .nth_back(primary.required - 1)
                .unwrap_or(0),
        )
    }

    pub fn replicate(&mut self, node: usize) {
        if self.is_full(node) {
            self.machines[node].stream = None;
            return;
        }
        let is_blocked = self.now < self.machines[node].query_until;
        let machine = &mut self.machines[node];
        // Only the process that replays WAL notices a new source, and only once it has replayed
        // all.
        if !is_blocked {
            machine.replayed = machine.wal.len();
            machine.stream = machine
                .stream
                .filter(|stream| Some(stream.source) == machine.source);
        }
        let mut stream = match (machine.stream, machine.source) {
            (Some(stream), _) => stream,
            (None, Some(source)) if !is_blocked => Stream {
                source,
                flushed: 0,
                dead_since: None,
            },
            (None, _) => return,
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
            self.receive_wal(node, stream, is_blocked);
        }
    }

    fn receive_wal(&mut self, node: usize, mut stream: Stream, is_blocked: bool) {
        let is_flowing = self.is_flowing(node, stream.source) && self.random.u8(..4) > 0;
        let source_wal = &self.machines[stream.source].wal;
        let source_end = source_wal.len();
        if is_flowing {
            let missing = source_wal[self.machines[node].wal.len()..].to_vec();
            self.machines[node].wal.extend(missing);
        }
        let machine = &mut self.machines[node];
        stream.flushed = match self.flaw {
            Some(Flaw::LyingDisks) => source_end,
            _ => machine.wal.len(),
        };
        if !is_blocked {
            machine.replayed = machine.wal.len();
        }
        machine.stream = Some(stream);
        machine.has_received = true;
    }

    pub fn shut_down(&mut self, node: usize) {
        let process = self.machines[node].process;
        if process == Process::Primary {
            self.append(node, None);
            for standby in self.followers(node) {
                let is_held = self.now < self.machines[standby].query_until;
                if self.is_flowing(node, standby)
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
    pub fn halt(&mut self, node: usize, process: Process) {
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
            let required_position = source.end();
            // As from clone_command.
            if job.kind == RepairKind::Copy && self.random.u8(..3) == 0 {
                wal.truncate(
                    self.random
                        .usize(source.oldest.clamp(1, wal.len())..=wal.len()),
                );
                self.oracle.damage(node);
            }
            let machine = &mut self.machines[node];
            machine.required_position = required_position;
            machine.wal = wal;
            machine.shutdown = Shutdown::Unclean;
            machine.has_standby_signal = true;
            match job.kind {
                RepairKind::Rewind => self.oracle.tally.rewinds += 1,
                _ => self.oracle.tally.copies += 1,
            }
        } else if !job.has_failed && (job.kind == RepairKind::Copy || job.ends < self.now + 1000) {
            self.machines[node].wal.clear();
            self.oracle.damage(node);
        }
        self.machines[node].job = Some(job);
    }

    pub fn run_archiver(&mut self, node: usize) {
        if self.now >= self.archive.down_until {
            self.archive
                .files
                .append(&mut self.machines[node].outbox.ready);
        }
    }

    pub fn push(&mut self, node: usize, files: &[WalFile]) {
        for file in files.iter().filter(|_| self.now >= self.archive.down_until) {
            let is_new = self.archive.files.insert(file.clone());
            self.oracle.tally.pushes += u64::from(is_new);
            if is_new || !self.archive.is_strict {
                self.machines[node].outbox.spool.remove(file);
            }
        }
    }

    /// The first file on the way to this node's timeline that the archive lacks.
    pub fn hole_in_archive(&self, node: usize) -> Option<WalFile> {
        let machine = &self.machines[node];
        let ancestors = machine.history(machine.wal.len());
        machine
            .finished_wal(&ancestors)
            .into_iter()
            .find(|file| !self.archive.files.contains(file))
    }
}
