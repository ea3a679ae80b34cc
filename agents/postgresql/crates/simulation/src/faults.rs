//! What each fault does to the world.

use crate::history::{Fault, FaultKind, Target};
use crate::machine::{Machine, Process, RecordAt, Shutdown, WalRecord};
use crate::world::World;

impl World {
    /// Lets the faults happen that are due, or that wait for this action of this node.
    pub fn trigger_faults(&mut self, moment: Option<(usize, &str)>) {
        let now = self.now;
        let primary = self.primary();
        let victim = |fault: &Fault| match (fault.target, moment) {
            _ if now < fault.second * 1000 => None,
            (Target::Before(wanted), Some((node, action))) if wanted == action => Some(node),
            (Target::Before(_), _) => None,
            (Target::Primary, _) => primary,
            (Target::Node(node), _) => Some(node),
        };
        while let Some((index, node)) = self
            .faults
            .iter()
            .enumerate()
            .find_map(|(index, fault)| Some((index, victim(fault)?)))
        {
            let fault = self.faults.remove(index);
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

    fn inflict(&mut self, node: usize, kind: FaultKind, until: u64) {
        let machine = &mut self.machines[node];
        let extend = |time: &mut u64| *time = until.max(*time);
        match kind {
            FaultKind::PowerLoss | FaultKind::Partition => {
                extend(&mut machine.away_until);
                if kind == FaultKind::PowerLoss {
                    machine.lose_power()
                } else if !machine.is_off && !machine.is_cut_off {
                    machine.is_cut_off = true;
                    machine.own_record = self
                        .record
                        .clone()
                        .filter(|_| machine.process == Process::Primary);
                }
                self.freeze_streams_from(node);
            }
            FaultKind::RackLoss => {
                let other =
                    (node + self.random.usize(1..self.machines.len())) % self.machines.len();
                self.oracle.disturb(other, kind);
                self.inflict(node, FaultKind::PowerLoss, until);
                self.inflict(other, FaultKind::PowerLoss, until);
            }
            FaultKind::ServerCrash if machine.process != Process::Down && !machine.is_off => {
                self.halt(node, Process::Crashed)
            }
            FaultKind::CrashAndBan => {
                extend(&mut machine.away_until);
                self.inflict(node, FaultKind::ServerCrash, until);
            }
            FaultKind::ArchiveDown => extend(&mut self.archive.down_until),
            FaultKind::DiskFull => extend(&mut machine.full_until),
            FaultKind::Lag => extend(&mut machine.lags_until),
            FaultKind::SlowRecovery => extend(&mut machine.slow_until),
            FaultKind::LongQuery if machine.process == Process::Standby => {
                machine.query_until = u64::MAX
            }
            FaultKind::Timeout => machine.is_timed_out = true,
            FaultKind::LostAttributes => {
                for machine in &mut self.machines {
                    machine.report = None;
                    machine.lead = None;
                    machine.archive_news = None;
                }
            }
            FaultKind::ToolsFail => extend(&mut machine.tools_fail_until),
            FaultKind::Standby => extend(&mut machine.away_until),
            FaultKind::Switchover => self.wanted_primary = Some((node + 1) % self.machines.len()),
            FaultKind::LiftSync if machine.process == Process::Primary => machine.names = None,
            FaultKind::Requorum if self.policy.is_sync => {
                self.policy.sync_standbys = self
                    .random
                    .usize(1..self.machines.len() - self.policy.never_sync.len());
            }
            FaultKind::CopyRequest
                if machine.process == Process::Standby
                    && self.oracle.last_primary != Some(node) =>
            {
                machine.copy_request = Some(self.now.to_string());
            }
            FaultKind::WalRemoved if machine.process == Process::Primary => {
                machine.oldest = machine.wal.len()
            }
            FaultKind::DiskLoss | FaultKind::Stray | FaultKind::Restore => {
                extend(&mut machine.away_until);
                self.manual_tasks.push((node, kind));
            }
            _ => {}
        }
    }

    /// A source that is gone closes no connection, so its standbys have to time out.
    fn freeze_streams_from(&mut self, source: usize) {
        for machine in &mut self.machines {
            if let Some(stream) = &mut machine.stream
                && stream.source == source
            {
                stream.dead_since.get_or_insert(self.now);
            }
        }
    }

    /// Does what an administrator would to a node that Pacemaker has stopped.
    pub fn do_manual_task(&mut self, node: usize, kind: FaultKind) {
        let is_last_primary = self.oracle.last_primary == Some(node);
        let machine = &mut self.machines[node];
        match kind {
            FaultKind::DiskLoss => machine.wal.clear(),
            FaultKind::Stray
                if !machine.wal.is_empty()
                    && !is_last_primary
                    && self.oracle.last_primary.is_some() =>
            {
                machine.shutdown = Shutdown::AsPrimary;
                machine.has_standby_signal = false;
                let timeline = machine.end().timeline + 1;
                let lsn = self.append(node, Some(timeline));
                self.strays.push(self.machines[node].record_at(lsn));
                for _ in 0..20 {
                    self.append(node, Some(timeline));
                }
            }
            FaultKind::Restore if is_last_primary && !machine.wal.is_empty() => {
                machine
                    .wal
                    .truncate(self.random.usize(1..=machine.wal.len()));
                machine.is_backup = true;
                machine.shutdown = Shutdown::Unclean;
                machine.oldest = 0;
            }
            _ => return,
        }
        self.trace(node, || format!("CHORE {kind:?}"));
        self.oracle.damage(node);
        self.remove_twins();
    }

    /// Nothing in PostgreSQL tells two timelines apart that have one number and begin at one point.
    /// Only a promotion by hand makes such a twin, and the guide says to empty its node.
    pub fn remove_twins(&mut self) {
        for stray in self.strays.clone() {
            if !self.has_twin(stray) {
                continue;
            }
            for node in 0..self.machines.len() {
                if self.machines[node].holds(stray) {
                    self.halt(node, Process::Crashed);
                    self.machines[node].wal.clear();
                    self.machines[node].report = None;
                    self.oracle.damage(node);
                }
            }
        }
    }

    /// Whether another timeline of the same number begins, or is about to begin, where this record
    /// does.
    fn has_twin(&self, stray: RecordAt) -> bool {
        let RecordAt { lsn, record: first } = stray;
        let is_twin = |other: &WalRecord| other.timeline == first.timeline && other.id != first.id;
        let begins_there = |other: &Machine| {
            other.wal.get(lsn - 1).is_some_and(is_twin)
                && other.wal[lsn - 2].timeline != first.timeline
        };
        let field = format!("timeline={} ", first.timeline);
        let is_planned = self
            .record
            .as_ref()
            .is_some_and(|record| record.contains(&field))
            && self.oracle.fork.is_some_and(|fork| fork.lsn + 1 == lsn);
        self.machines.iter().any(begins_there) || is_planned
    }
}
