//! The steps of a standby that takes connections.

use super::facts::{StandbyStatus, primary_source};
use super::planner::{CONNECT_PATIENCE, Planner, STUCK_AFTER, wal_removed_reason};
use crate::model::{
    Action, Announcement, DataExtent, DataPosition, PromotionRecord, RepairKind, Replay, Replica,
    StreamSource,
};
use crate::seeded::is_seeded;

impl Planner<'_> {
    pub(super) fn while_open(&mut self, replica: &Replica) -> StandbyStatus {
        if replica.has_target {
            return StandbyStatus::Failed(
                "the standby needs a restart, since a recovery target is in force".into(),
            );
        } else if !replica.shortfalls.is_empty() {
            let lacking = replica.shortfalls.join(", ");
            return StandbyStatus::Failed(format!(
                "the standby needs a restart, since the primary has {lacking}"
            ));
        } else if self.memo.is_joining && self.memo.launched_with.is_none() {
            // It has yet to notice that it was asked to shut down.
            self.actions.push(Action::AskToShutDown);
            return StandbyStatus::Busy("the server is shutting down".into());
        } else if self.memo.is_joining {
            self.actions.push(Action::DropSlots);
            self.memo.is_joining = false;
            self.memo.launched_with = None;
        }
        if replica.is_unguarded {
            self.actions.push(Action::GuardRecovery);
        }
        match (replica.lag, &self.facts.position) {
            (Some(lag), _) => self.while_streaming(replica, lag),
            (None, Some(position)) if self.facts.cluster.is_some() => match self.primary() {
                Some((record, _)) if position.system != record.system => {
                    self.memo.is_following = false;
                    StandbyStatus::Unfit(format!(
                        "this is another database system than {}'s; empty it for a copy",
                        record.node
                    ))
                }
                Some((record, announcement)) if self.memo.source == primary_source(record) => {
                    self.while_connecting(replica, position, record, announcement)
                }
                _ => self.while_detached(replica, position),
            },
            (None, _) => StandbyStatus::Connecting,
        }
    }

    fn while_streaming(&mut self, replica: &Replica, lag: u64) -> StandbyStatus {
        // A replay that is held up does not get round to ending the receiver.
        if self.memo.source == StreamSource::Nobody && !replica.has_source {
            self.actions.push(Action::StopReceiver);
            return StandbyStatus::Settling;
        }
        let has_wrong_source = match (&self.memo.source, self.primary()) {
            (StreamSource::Nobody | StreamSource::Peer, _) => true,
            (StreamSource::Primary { node, .. }, Some((record, _))) => *node != record.node,
            // Whoever started it may have given it another source, or a name that the primary does
            // not know.
            (StreamSource::Unknown, Some((_, announcement))) => {
                announcement.oldest.is_some()
                    && !announcement.followers.contains(&self.facts.policy.node)
            }
            // A restored last primary can feed a standby, but is not elected before that has told
            // its position.
            (_, None) => self.facts.record().is_some_and(|record| record.is_restored),
        };
        if self.facts.is_electing || has_wrong_source {
            return self.stop_streaming();
        }
        if self.primary().is_some() {
            self.memo.verified_at = self.facts.now;
        }
        if self.memo.is_catching_up {
            self.actions
                .extend([Action::RestoreReplaySettings, Action::YieldFailoverSlots]);
        }
        self.memo.is_new_copy = false;
        self.memo.is_catching_up = false;
        self.memo.skips_archive = false;
        self.memo.rewinds = 0;
        self.memo.is_following = self.facts.policy.max_lag == 0 || lag <= self.facts.policy.max_lag;
        StandbyStatus::Streaming(lag)
    }

    /// Clears away what holds up replay. Only a restart ends a restore_command that hangs.
    fn unblock_replay(&mut self, replica: &Replica) -> Option<StandbyStatus> {
        match replica.replay {
            Replay::Blocked if is_seeded("leaves-replay-blocked") => {}
            Replay::Paused | Replay::Blocked if self.memo.is_catching_up => {
                self.actions.push(Action::UnblockReplay)
            }
            Replay::InArchive
                if self.memo.skips_archive && self.stalled_for >= CONNECT_PATIENCE =>
            {
                return Some(self.restart("restore_command hangs".into()));
            }
            _ => {}
        }
        None
    }

    /// It streams from nobody, or soon will. Only then can its position be told, or judged.
    fn while_detached(&mut self, replica: &Replica, position: &DataPosition) -> StandbyStatus {
        if self.memo.source != StreamSource::Nobody
            || (replica.has_source && self.stalled_for >= CONNECT_PATIENCE)
        {
            return self.stop_streaming();
        } else if replica.has_source {
            return StandbyStatus::Settling;
        } else if replica.has_receiver {
            self.actions.push(Action::StopReceiver);
            return StandbyStatus::Settling;
        }
        match position.reach {
            DataExtent::Unknown => {}
            // What it has received may end in the middle of a record, which no peer could replay up
            // to.
            DataExtent::At(_) if replica.replay == Replay::Idle => {
                self.publish_position(&DataPosition {
                    reach: DataExtent::At(position.point),
                    ..position.clone()
                })
            }
            _ => self.publish_position(position),
        }
        let Some((record, _)) = self.primary() else {
            return self.finish_replay(replica);
        };
        let DataExtent::At(held) = position.reach else {
            return self.finish_replay(replica);
        };
        // A diverged standby that connects reports its own position as flushed, and so could
        // acknowledge commits.
        if self.has_diverged(record, position, position.point) {
            self.repair_divergence(record)
        } else if self.has_diverged(record, position, held) && replica.replay != Replay::Idle {
            self.unblock_replay(replica)
                .unwrap_or(StandbyStatus::Settling)
        } else if self.can_judge_history(record, position) {
            self.follow(record, false);
            StandbyStatus::Connecting
        } else if self.stalled_for < CONNECT_PATIENCE {
            StandbyStatus::Connecting
        } else {
            self.mark_cut_off(record)
        }
    }

    /// With nobody to follow yet, it only replays the WAL that it has.
    fn finish_replay(&mut self, replica: &Replica) -> StandbyStatus {
        match replica.replay {
            Replay::Idle => StandbyStatus::AtRest,
            _ => self
                .unblock_replay(replica)
                .unwrap_or(StandbyStatus::Settling),
        }
    }

    /// It was told to follow the primary, and does not stream.
    fn while_connecting(
        &mut self,
        replica: &Replica,
        position: &DataPosition,
        record: &PromotionRecord,
        announcement: &Announcement,
    ) -> StandbyStatus {
        if self.has_diverged(record, position, position.point) {
            return self.repair_divergence(record);
        } else if let Some(status) = self.unblock_replay(replica) {
            return status;
        } else if replica.replay == Replay::Blocked && self.memo.is_catching_up {
            return StandbyStatus::Settling;
        } else if self.stalled_for < CONNECT_PATIENCE
            || announcement.followers.contains(&self.facts.policy.node)
        {
            // A primary that still lists this node has probably failed, and then this one is a
            // candidate.
            return StandbyStatus::Connecting;
        }
        let held = position.point.lsn.max(replica.received.unwrap_or(0));
        let lacks_removed_wal = announcement.oldest.is_some_and(|oldest| held < oldest);
        let needs_archive =
            position.has_archive && (lacks_removed_wal || announcement.oldest.is_none());
        let is_held_up = matches!(replica.replay, Replay::Paused | Replay::Blocked);
        let archive_may_help = position.has_archive && self.stalled_for < STUCK_AFTER;
        if lacks_removed_wal && !is_held_up && !archive_may_help {
            return self.shut_down_for_repair(RepairKind::Copy, wal_removed_reason(record));
        } else if self.facts.now >= self.memo.retry_at || (needs_archive && self.memo.skips_archive)
        {
            self.follow(record, needs_archive);
        }
        self.mark_cut_off(record)
    }

    fn mark_cut_off(&mut self, record: &PromotionRecord) -> StandbyStatus {
        self.memo.is_following = false;
        StandbyStatus::Unfit(format!(
            "the standby cannot replicate from {}; see the log of its server",
            record.node
        ))
    }
}
