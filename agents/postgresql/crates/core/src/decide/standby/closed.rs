//! The steps while the server takes no connections: repairs, its launch, and recovery.

use ocfkit_pg_survey::RETRYING;

use super::facts::{StandbyStatus, primary_source};
use super::planner::{CONNECT_PATIENCE, COPY_REQUESTED, Planner, STUCK_AFTER, wal_removed_reason};
use crate::decide::repair;
use crate::model::{
    Action, DataDirectory, DataExtent, DataPosition, Leftovers, PositionReport, PromotionRecord,
    Recovery, RepairKind, RepairState, StoredData, StreamSource,
};
use crate::time::SECOND;

/// For a server that has replayed its own WAL to open.
const OPEN_PATIENCE: u64 = 15 * SECOND;

impl<'a> Planner<'a> {
    pub(super) fn while_repairing(&mut self, repair: &RepairState) -> StandbyStatus {
        let source = self.memo.repair_source.clone().unwrap_or_default();
        let kind = self.memo.needed_repair_kind().unwrap_or(RepairKind::Copy);
        let doing = match kind {
            RepairKind::Rewind => format!("rewinding from {source}"),
            RepairKind::Copy => format!("copying from {source}"),
            RepairKind::Recover => "finishing crash recovery".into(),
        };
        let has_other_primary = self
            .primary()
            .is_some_and(|(record, _)| record.node != source);
        match repair {
            RepairState::Running(progress) if !has_other_primary => {
                if kind != RepairKind::Recover {
                    self.publish(PositionReport::NoData);
                }
                return StandbyStatus::Busy(format!("{doing}: {progress}"));
            }
            RepairState::Running(_) => self.memo.retry_at = 0,
            RepairState::Done if kind == RepairKind::Copy => {
                self.memo.needed_repair = None;
                self.memo.is_new_copy = true;
                if let Some(request) = self.copy_request() {
                    self.memo.copied_for = Some(request.clone());
                    self.actions.push(Action::WithdrawCopyRequest);
                }
            }
            RepairState::Done => {
                self.memo.needed_repair = None;
                if kind == RepairKind::Rewind {
                    self.memo.rewinds += 1;
                }
            }
            RepairState::Failed(failure, reason) => {
                self.actions
                    .push(Action::Warn(format!("{doing} failed: {reason}")));
                repair::note_failure(&mut self.memo, *failure, reason, self.facts.now);
            }
        }
        self.actions.push(Action::EndRepair);
        self.memo.repair_source = None;
        StandbyStatus::Busy(doing)
    }

    pub(super) fn while_down(
        &mut self,
        leftovers: Leftovers,
        data_directory: &DataDirectory,
    ) -> StandbyStatus {
        let is_copy_requested = self.copy_request().is_some();
        if is_copy_requested {
            self.memo.launched_with = None;
        } else if self.has_launch_failed(data_directory) {
            let complaint = self
                .facts
                .complaint
                .as_deref()
                .unwrap_or("it left no message");
            return StandbyStatus::Failed(format!("the server did not start: {complaint}"));
        }
        self.memo.is_joining = true;
        if leftovers != Leftovers::Nothing {
            self.actions.push(Action::ShutDown);
        }
        match data_directory {
            _ if is_copy_requested => self.copy_because(COPY_REQUESTED),
            DataDirectory::Unusable => self.copy_because("there is no whole data directory"),
            DataDirectory::Whole(stored) => self.launch_or_repair(stored),
        }
    }

    /// Whether a server that is down was launched, and would fare no better if it were launched
    /// again.
    fn has_launch_failed(&self, data_directory: &DataDirectory) -> bool {
        let Some(raised) = &self.memo.launched_with else {
            return false;
        };
        // Replay can meet higher limits after each start.
        let needs_other_limits = match data_directory {
            DataDirectory::Whole(stored) => {
                !stored.shortfalls.is_empty() && stored.shortfalls != *raised
            }
            DataDirectory::Unusable => false,
        };
        !needs_other_limits
    }

    fn copy_because(&mut self, why: &str) -> StandbyStatus {
        if self.memo.needed_repair_kind() != Some(RepairKind::Copy) {
            self.memo.require_repair(RepairKind::Copy, why.into());
        }
        self.begin_repair()
    }

    fn launch_or_repair(&mut self, stored: &StoredData) -> StandbyStatus {
        if !self.facts.free_space.is_writable() {
            return self.while_full(stored);
        }
        match &self.memo.needed_repair {
            None => self.launch(stored),
            Some(repair) if repair.kind == RepairKind::Recover => self.recover(stored),
            // The request was taken back in time.
            Some(repair) if repair.why == COPY_REQUESTED => self.launch(stored),
            // Without a primary the peers may need to hear of this data, and pg_rewind needs a
            // clean shutdown.
            Some(_) if self.primary().is_none() || !stored.is_shut_down => self.launch(stored),
            Some(_) => self.begin_repair(),
        }
    }

    /// The server could not run, but an election may need to know how far its commits go. It starts
    /// once there is room.
    fn while_full(&mut self, stored: &StoredData) -> StandbyStatus {
        let reason = self.facts.free_space.complaint().unwrap_or_default().into();
        if self.facts.record().is_none() {
            return StandbyStatus::BeyondRepair(reason);
        }
        if self.own_record().is_some() && !self.facts.memo.is_joining {
            self.actions.push(Action::WithdrawAnnouncement);
        }
        self.record_if_restored(stored);
        if let Some(position) = &self.facts.position {
            self.publish_position(position);
        }
        StandbyStatus::Unfit(reason)
    }

    /// The last primary vouches for every commit. If its data has gone back in time, the record
    /// must say so before it reports its position.
    fn record_if_restored(&mut self, stored: &StoredData) {
        let Some(record) = self.own_unrestored_record() else {
            return;
        };
        if stored.is_backup || stored.lost_term == Some(record.term) {
            self.actions.push(Action::WriteRecord(PromotionRecord {
                is_restored: true,
                ..record.clone()
            }));
        }
    }

    fn begin_repair(&mut self) -> StandbyStatus {
        self.publish(PositionReport::NoData);
        let Some(needed_repair) = self.memo.needed_repair.clone() else {
            return StandbyStatus::Undetermined;
        };
        if needed_repair.kind == RepairKind::Copy
            && let Some(obstacle) = self.copy_obstacle(&needed_repair.why)
        {
            return StandbyStatus::BeyondRepair(obstacle);
        }
        let Some((record, _)) = self.primary() else {
            // If its stop could not withdraw its announcement, the standbys would go on trying to
            // follow it.
            if self.own_record().is_some() {
                self.actions.push(Action::WithdrawAnnouncement);
            }
            return StandbyStatus::Unfit("waiting for a primary to copy the data from".into());
        };
        if self.facts.now >= self.memo.retry_at {
            self.withdraw_report();
            self.actions.push(Action::BeginRepair {
                kind: needed_repair.kind,
                source: record.clone(),
            });
            self.memo.repair_source = Some(record.node.clone());
            // A worker that dies before its first message must not be replaced at once.
            self.memo.retry_at = self.facts.now + SECOND;
        }
        match needed_repair.last_error {
            Some(error) => StandbyStatus::Busy(format!("{RETRYING}{error}")),
            None => StandbyStatus::Busy(needed_repair.why),
        }
    }

    /// The record, if this node was the last primary.
    fn own_record(&self) -> Option<&'a PromotionRecord> {
        self.facts
            .record()
            .filter(|record| record.node == self.facts.policy.node)
    }

    /// The record, if this node has written the end of the cluster's WAL, and so may add to that.
    fn own_unrestored_record(&self) -> Option<&'a PromotionRecord> {
        self.own_record().filter(|record| !record.is_restored)
    }

    fn recover(&mut self, stored: &StoredData) -> StandbyStatus {
        if let Some(repair) = &self.memo.needed_repair
            && let Some(error) = &repair.last_error
        {
            return StandbyStatus::Failed(format!("the server did not start: {error}"));
        }
        let Some(record) = self.own_unrestored_record() else {
            return self.launch(stored);
        };
        self.actions.push(Action::BeginRepair {
            kind: RepairKind::Recover,
            source: record.clone(),
        });
        self.memo.repair_source = Some(record.node.clone());
        StandbyStatus::Busy("finishing crash recovery".into())
    }

    fn launch(&mut self, stored: &StoredData) -> StandbyStatus {
        // Only now can a backup be told from the data that it replaced, so the record must be at
        // hand.
        let is_suspect = stored.is_backup || stored.lost_term.is_some();
        if is_suspect && self.facts.cluster.is_none() {
            return StandbyStatus::Busy("waiting for the cluster to answer".into());
        }
        let own_record = self.own_record();
        // As with PAF, the first primary is the one that was last shut down as a primary. An empty
        // one gives way.
        let gives_way = |record: &PromotionRecord| {
            record.term == 0 && record.system != stored.system && !stored.is_fresh
        };
        let claims = stored.was_primary
            && self.facts.cluster.is_some()
            && self.facts.record().is_none_or(gives_way);
        if claims {
            let claim = PromotionRecord {
                node: self.facts.policy.node.clone(),
                system: stored.system,
                timeline: stored.checkpoint.timeline,
                fork: stored.checkpoint,
                floor: stored.checkpoint,
                ..PromotionRecord::default()
            };
            self.actions.push(Action::ClaimFirstPrimary(claim));
        } else if own_record.is_some() {
            self.actions.push(Action::WithdrawAnnouncement);
            self.record_if_restored(stored);
        }
        let mut raised = stored.shortfalls.clone();
        if stored.was_primary
            && (claims || own_record.is_some())
            && !raised.is_empty()
            && self.memo.launched_with.is_none()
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
        self.memo.launched_with = Some(raised);
        self.memo.needed_repair = None;
        self.memo.source = StreamSource::Nobody;
        self.memo.is_catching_up = true;
        self.memo.skips_archive = !stored.is_backup;
        StandbyStatus::Busy("the server is starting".into())
    }

    pub(super) fn while_recovering(&mut self, recovery: &Recovery) -> StandbyStatus {
        let at = recovery
            .file
            .as_ref()
            .map(|file| format!(", at WAL file {file}"))
            .unwrap_or_default();
        let busy = StandbyStatus::Busy(format!("recovery is under way{at}"));
        if self.facts.cluster.is_none() {
            return busy;
        }
        let Some(position) = &self.facts.position else {
            return busy;
        };
        let follows_primary = self
            .primary()
            .is_some_and(|(record, _)| self.memo.source == primary_source(record));
        if !follows_primary && self.memo.source != StreamSource::Nobody {
            self.stop_streaming();
            return busy;
        } else if !follows_primary && recovery.has_receiver {
            self.actions.push(Action::StopReceiver);
            return busy;
        }
        self.publish_position(position);
        if !recovery.may_lack_wal {
            return busy;
        }
        self.supply_wal(recovery, position, follows_primary)
            .unwrap_or(busy)
    }

    /// Helps a recovery that may need WAL from elsewhere. Returns a status only if it cannot go on.
    fn supply_wal(
        &mut self,
        recovery: &Recovery,
        position: &DataPosition,
        follows_primary: bool,
    ) -> Option<StandbyStatus> {
        let end = match position.reach {
            DataExtent::AtMost(end) => end,
            _ => position.point,
        };
        // In standby mode the server would wait for ever for WAL that only this node had.
        let has_lost_wal = position.reach == DataExtent::Unknown || end < position.point;
        if has_lost_wal
            && self.own_unrestored_record().is_some()
            && self.stalled_for >= CONNECT_PATIENCE
        {
            return Some(StandbyStatus::Failed(format!(
                "the server did not start: pg_wal lacks its last checkpoint, {}",
                position.point
            )));
        }
        // A standby opens only once it knows the transactions that were running. If one had many
        // subtransactions at the crash, only more WAL would tell it.
        let is_own_end = self
            .own_unrestored_record()
            .is_some_and(|record| record.timeline == end.timeline);
        if is_own_end && self.stalled_for >= OPEN_PATIENCE {
            let why = "it does not open as a standby".into();
            return Some(self.shut_down_for_repair(RepairKind::Recover, why));
        }
        let (record, announcement) = self.primary()?;
        if position.system != record.system {
            return None;
        }
        let is_stuck = self.stalled_for >= STUCK_AFTER;
        if self.has_diverged(record, position, end) {
            return is_stuck.then(|| self.repair_divergence(record));
        }
        let lacks_removed_wal = recovery
            .file_end
            .zip(announcement.oldest)
            .is_some_and(|(file_end, oldest)| file_end <= oldest);
        if is_stuck && lacks_removed_wal {
            return Some(self.shut_down_for_repair(RepairKind::Copy, wal_removed_reason(record)));
        }
        if !follows_primary && self.can_judge_history(record, position) {
            self.follow(record, true);
        }
        None
    }
}
