//! The steps while the server takes no connections: repairs, its launch, and recovery.

use super::{CONNECTING, REQUESTED, STUCK, Status, Turn, source_of, stranded};
use crate::decide::{SECOND, repair};
use crate::model::{
    Action, Disk, Reach, Record, Recovery, Remains, Repair, RepairKind, Report, Source, Stored,
};

/// For a server that has replayed its own WAL to open.
const UNOPENED: u64 = 15 * SECOND;

impl<'a> Turn<'a> {
    pub(super) fn repairing(&mut self, repair: &Repair) -> Status {
        let source = self.memo.repairing.clone().unwrap_or_default();
        let kind = self
            .memo
            .need
            .as_ref()
            .map_or(RepairKind::Copy, |need| need.kind);
        let doing = match kind {
            RepairKind::Rewind => format!("rewinding from {source}"),
            RepairKind::Copy => format!("copying from {source}"),
            RepairKind::Recover => "finishing crash recovery".into(),
        };
        match repair {
            Repair::Running(progress)
                if self
                    .primary()
                    .is_none_or(|(record, _)| record.node == source) =>
            {
                if kind != RepairKind::Recover {
                    self.publish(Report::NoData);
                }
                return Status::Busy(format!("{doing}: {progress}"));
            }
            Repair::Running(_) => self.memo.retry_at = 0,
            Repair::Done if kind == RepairKind::Copy => {
                (self.memo.need, self.memo.is_new_copy) = (None, true);
                if let Some(request) = self.copy_request() {
                    self.memo.copied_for = Some(request.clone());
                    self.actions.push(Action::WithdrawCopyRequest);
                }
            }
            Repair::Done => {
                (self.memo.need, self.memo.rewinds) = (
                    None,
                    self.memo.rewinds + u32::from(kind == RepairKind::Rewind),
                )
            }
            Repair::Failed(trouble, reason) => {
                self.actions
                    .push(Action::Warn(format!("{doing} failed: {reason}")));
                repair::note_failure(&mut self.memo, *trouble, reason, self.facts.now);
            }
        }
        self.actions.push(Action::EndRepair);
        self.memo.repairing = None;
        Status::Busy(doing)
    }

    pub(super) fn down(&mut self, remains: Remains, disk: &Disk) -> Status {
        let is_requested = self.copy_request().is_some();
        if is_requested {
            self.memo.launched = None;
        } else if let Some(raised) = &self.memo.launched {
            // Replay can meet higher limits after each start.
            if !matches!(disk, Disk::Whole(stored) if !stored.shortfalls.is_empty() && stored.shortfalls != *raised)
            {
                let complaint = self
                    .facts
                    .complaint
                    .as_deref()
                    .unwrap_or("it left no message");
                return Status::Failed(format!("the server did not start: {complaint}"));
            }
        }
        self.memo.is_joining = true;
        self.actions
            .extend((remains != Remains::Nothing).then_some(Action::ShutDown));
        let need = self.memo.need.as_ref().map(|need| need.kind);
        match disk {
            _ if is_requested && need != Some(RepairKind::Copy) => {
                self.memo.require(RepairKind::Copy, REQUESTED.into())
            }
            _ if is_requested => {}
            Disk::Unusable if need != Some(RepairKind::Copy) => {
                self.memo
                    .require(RepairKind::Copy, "there is no whole data directory".into());
            }
            Disk::Unusable => {}
            Disk::Whole(stored) if !self.facts.room.is_writable() => {
                return self.without_room(stored);
            }
            Disk::Whole(stored) if need == Some(RepairKind::Recover) => {
                return self.recover(stored);
            }
            // The request was taken back in time.
            Disk::Whole(stored)
                if self
                    .memo
                    .need
                    .as_ref()
                    .is_some_and(|need| need.why == REQUESTED) =>
            {
                return self.launch(stored);
            }
            // Without a primary the peers may need to hear of this data, and pg_rewind needs a clean shutdown.
            Disk::Whole(stored)
                if need.is_none() || self.primary().is_none() || !stored.is_shut_down =>
            {
                return self.launch(stored);
            }
            Disk::Whole(_) => {}
        }
        self.begin_repair()
    }

    /// The server could not run, but an election may need to know how far its commits go. It starts once there is room.
    fn without_room(&mut self, stored: &Stored) -> Status {
        let reason = self.facts.room.complaint().unwrap_or_default().into();
        if self.facts.record().is_none() {
            return Status::Beyond(reason);
        }
        if self.own_record().is_some() && !self.facts.memo.is_joining {
            self.actions.push(Action::WithdrawLead);
        }
        self.disown_if_restored(stored);
        if let Some(place) = &self.facts.place {
            self.publish_place(place);
        }
        Status::Unfit(reason)
    }

    /// The last primary vouches for every commit. If its data has gone back in time, the record must say so before it speaks.
    fn disown_if_restored(&mut self, stored: &Stored) {
        let Some(record) = self.own_term() else {
            return;
        };
        if stored.is_backup || stored.lost_term == Some(record.term) {
            self.actions.push(Action::WriteRecord(Record {
                is_restored: true,
                ..record.clone()
            }));
        }
    }

    fn begin_repair(&mut self) -> Status {
        self.publish(Report::NoData);
        let Some(need) = self.memo.need.clone() else {
            return Status::Unseen;
        };
        if let Some(bar) = self
            .bar_to_copy(&need.why)
            .filter(|_| need.kind == RepairKind::Copy)
        {
            return Status::Beyond(bar);
        }
        let Some((record, _)) = self.primary() else {
            // If its stop could not take its word back, the standbys would go on trying to follow it.
            if self.own_record().is_some() {
                self.actions.push(Action::WithdrawLead);
            }
            return Status::Unfit("waiting for a primary to copy the data from".into());
        };
        if self.facts.now >= self.memo.retry_at {
            self.withdraw_report();
            self.actions.push(Action::BeginRepair {
                kind: need.kind,
                source: record.clone(),
            });
            self.memo.repairing = Some(record.node.clone());
            // A worker that dies before its first word must not be replaced at once.
            self.memo.retry_at = self.facts.now + SECOND;
        }
        Status::Busy(need.last_error.map_or(need.why, |error| {
            format!("{}{error}", ocfkit_agents::RETRYING)
        }))
    }

    /// The record, if this node was the last primary.
    fn own_record(&self) -> Option<&'a Record> {
        self.facts
            .record()
            .filter(|record| record.node == self.facts.policy.node)
    }

    /// The record, if this node has written the end of the cluster's WAL, and so may add to that.
    fn own_term(&self) -> Option<&'a Record> {
        self.own_record().filter(|record| !record.is_restored)
    }

    fn recover(&mut self, stored: &Stored) -> Status {
        if let Some(error) = self
            .memo
            .need
            .as_ref()
            .and_then(|need| need.last_error.as_ref())
        {
            return Status::Failed(format!("the server did not start: {error}"));
        }
        let Some(record) = self.own_term() else {
            return self.launch(stored);
        };
        self.actions.push(Action::BeginRepair {
            kind: RepairKind::Recover,
            source: record.clone(),
        });
        self.memo.repairing = Some(record.node.clone());
        Status::Busy("finishing crash recovery".into())
    }

    fn launch(&mut self, stored: &Stored) -> Status {
        // Only now can a backup be told from the data that it replaced, so the record must be at hand.
        let is_suspect = stored.is_backup || stored.lost_term.is_some();
        if is_suspect && self.facts.cluster.is_none() {
            return Status::Busy("waiting for the cluster to answer".into());
        }
        let node = &self.facts.policy.node;
        let own_record = self.own_record();
        // As with PAF, the first primary is the one that was last shut down as a primary. An empty one gives way.
        let gives_way = |record: &Record| {
            record.term == 0 && record.system != stored.system && !stored.is_fresh
        };
        let claims = stored.was_primary
            && self.facts.cluster.is_some()
            && self.facts.record().is_none_or(gives_way);
        if claims {
            let node = node.clone();
            let system = stored.system;
            let point = stored.checkpoint;
            let timeline = point.timeline;
            let claim = Record {
                node,
                system,
                timeline,
                fork: point,
                floor: point,
                ..Record::default()
            };
            self.actions.push(Action::Claim(claim));
        } else if own_record.is_some() {
            self.actions.push(Action::WithdrawLead);
            self.disown_if_restored(stored);
        }
        let mut raised = stored.shortfalls.clone();
        if stored.was_primary
            && (claims || own_record.is_some())
            && !raised.is_empty()
            && self.memo.launched.is_none()
        {
            self.actions.push(Action::LowerLimits);
            raised.clear();
        } else if !raised.is_empty() {
            self.actions.push(Action::Warn(format!(
                "starting with {}, as the last primary had",
                raised.join(", ")
            )));
        }
        self.actions.push(Action::Launch {
            raised: raised.clone(),
            uses_archive: stored.is_backup,
        });
        (self.memo.launched, self.memo.need, self.memo.source) =
            (Some(raised), None, Source::Nobody);
        (self.memo.is_hurried, self.memo.shuns_archive) = (true, !stored.is_backup);
        Status::Busy("the server is starting".into())
    }

    pub(super) fn recovering(&mut self, recovery: &Recovery) -> Status {
        let at = recovery
            .file
            .as_ref()
            .map(|file| format!(", at WAL file {file}"))
            .unwrap_or_default();
        let busy = Status::Busy(format!("recovery is under way{at}"));
        let Some(place) = self
            .facts
            .place
            .as_ref()
            .filter(|_| self.facts.cluster.is_some())
        else {
            return busy;
        };
        let is_told = self
            .primary()
            .is_some_and(|(record, _)| self.memo.source == source_of(record));
        if !is_told && self.memo.source != Source::Nobody {
            self.rest();
            return busy;
        } else if !is_told && recovery.has_receiver {
            self.actions.push(Action::StopReceiver);
            return busy;
        }
        self.publish_place(place);
        let end = if let Reach::AtMost(end) = place.reach {
            end
        } else {
            place.point
        };
        // In standby mode the server would wait for ever for WAL that only this node had.
        let has_lost_wal = place.reach == Reach::Unknown || end < place.point;
        if recovery.may_lack_wal
            && has_lost_wal
            && self.own_term().is_some()
            && self.stalled >= CONNECTING
        {
            return Status::Failed(format!(
                "the server did not start: pg_wal lacks its last checkpoint, {}",
                place.point
            ));
        }
        // A standby opens only once it knows the transactions that were running. If one had many subtransactions at the crash,
        // only more WAL would tell it.
        let is_own_end = self
            .own_term()
            .is_some_and(|record| record.timeline == end.timeline);
        if recovery.may_lack_wal && is_own_end && self.stalled >= UNOPENED {
            return self.replace(RepairKind::Recover, "it does not open as a standby".into());
        }
        let Some((record, lead)) = self.primary().filter(|_| recovery.may_lack_wal) else {
            return busy;
        };
        let is_stuck = self.stalled >= STUCK;
        if place.system != record.system {
            busy
        } else if self.has_diverged(record, place, end) {
            if is_stuck {
                self.diverged(record)
            } else {
                busy
            }
        } else if is_stuck
            && recovery
                .file_end
                .zip(lead.oldest)
                .is_some_and(|(end, oldest)| end <= oldest)
        {
            self.replace(RepairKind::Copy, stranded(record))
        } else {
            if !is_told && self.knows_enough(record, place) {
                self.follow(record, true);
            }
            busy
        }
    }
}
