//! The moves that a standby's steps are made of.

use super::facts::{StandbyFacts, StandbyStatus, needs_history, primary_source};
use crate::decide::lineage;
use crate::model::{
    Action, Announcement, DataPosition, Memo, NoAnswer, PositionReport, PromotionRecord,
    RepairKind, Replica, ServerState, StreamSource, Timed, WalPoint,
};
use crate::time::SECOND;

/// After this long without progress, a standby is in trouble rather than about to stream.
pub const CONNECT_PATIENCE: u64 = 3 * SECOND;
/// For an archive to deliver what the primary no longer has, and for a recovery to show that it
/// moves.
pub const STUCK_AFTER: u64 = 60 * SECOND;
/// The attribute daemon may lose what was published.
const REPUBLISH_EVERY: u64 = 10 * SECOND;
/// pg_rewind can take a diverged standby for sound until that has been shut down twice.
const MAX_REWINDS: u32 = 2;
pub const COPY_REQUESTED: &str = "an administrator asked for a new copy";

/// Collects the actions of one step, and the memo that will be true after them.
pub struct Planner<'a> {
    pub facts: &'a StandbyFacts,
    pub actions: Vec<Action>,
    pub memo: Memo,
    /// For how long nothing has moved.
    pub stalled_for: u64,
}

impl<'a> Planner<'a> {
    pub fn new(facts: &'a StandbyFacts) -> Self {
        Self {
            facts,
            actions: Vec::new(),
            memo: facts.memo.clone(),
            stalled_for: 0,
        }
    }

    /// The primary, if it is another node and in its role.
    pub fn primary(&self) -> Option<(&'a PromotionRecord, &'a Announcement)> {
        self.facts
            .record()
            .zip(self.facts.cluster.as_ref()?.announcement.as_ref())
    }

    pub fn copy_request(&self) -> Option<&'a String> {
        let request = self.facts.cluster.as_ref()?.copy_request.as_ref();
        request.filter(|request| self.facts.memo.copied_for.as_ref() != Some(request))
    }

    /// Why the copy that it needs is not made.
    pub fn copy_obstacle(&self, why: &str) -> Option<String> {
        let StandbyFacts { policy, memo, .. } = self.facts;
        if self.copy_request().is_some() {
            None
        } else if !policy.may_copy {
            Some(format!("it needs a new copy (see auto_clone): {why}"))
        } else if policy.has_clone_command && memo.is_new_copy {
            // The command would bring the same backup again.
            Some(format!(
                "the copy from clone_command cannot catch up: {why}"
            ))
        } else {
            None
        }
    }

    pub fn note_progress(&mut self) {
        let marker = match &self.facts.server {
            ServerState::Standby(Replica {
                lag: None,
                replayed,
                ..
            }) => format!("at {replayed}"),
            ServerState::Recovering(recovery) => format!("recovering {:?}", recovery.file),
            ServerState::Stopping => "stopping".into(),
            ServerState::Unresponsive(NoAnswer::Other(_)) => "refusing".into(),
            _ => String::new(),
        };
        if self.memo.progress.value != marker {
            self.memo.progress = Timed::new(marker, self.facts.now);
        }
        self.stalled_for = self.facts.now.saturating_sub(self.memo.progress.at);
    }

    pub fn publish(&mut self, report: PositionReport) {
        let term = self.facts.term();
        let now = self.facts.now;
        let text = report.format_for_term(term);
        let is_current = self
            .memo
            .published
            .as_ref()
            .is_some_and(|published| published.is_current(&text, now, REPUBLISH_EVERY));
        if self.facts.cluster.is_some() && self.primary().is_none() && !is_current {
            self.actions.push(Action::PublishReport { term, report });
            self.memo.published = Some(Timed::new(text, now));
        }
    }

    pub fn publish_position(&mut self, position: &DataPosition) {
        self.publish(lineage::report(
            self.facts.record(),
            &self.facts.policy.node,
            position,
        ));
    }

    pub fn withdraw_report(&mut self) {
        self.actions.push(Action::WithdrawReport);
        self.memo.published = None;
    }

    pub fn stop_streaming(&mut self) -> StandbyStatus {
        self.actions.push(Action::StopStreaming {
            uses_archive: false,
        });
        self.memo.source = StreamSource::Nobody;
        self.memo.is_catching_up = true;
        self.memo.skips_archive = true;
        self.memo.progress.at = self.facts.now;
        StandbyStatus::Settling
    }

    pub fn follow(&mut self, record: &PromotionRecord, uses_archive: bool) {
        // A published position must be final, and streaming will move it.
        self.withdraw_report();
        self.actions.push(Action::Follow {
            node: record.node.clone(),
            is_primary: true,
            uses_archive,
        });
        if self.memo.source != primary_source(record) || self.memo.skips_archive == uses_archive {
            self.memo.progress.at = self.facts.now;
        }
        self.memo.source = primary_source(record);
        self.memo.skips_archive = !uses_archive;
        self.memo.is_catching_up = true;
        self.memo.retry_at = self.facts.now + REPUBLISH_EVERY;
        self.memo.verified_at = self.facts.now;
    }

    pub fn restart(&mut self, why: String) -> StandbyStatus {
        self.actions.extend([
            Action::Warn(format!("restarting the server: {why}")),
            Action::AskToShutDown,
        ]);
        self.memo.is_joining = true;
        self.memo.launched_with = None;
        StandbyStatus::Busy(why)
    }

    pub fn repair_divergence(&mut self, record: &PromotionRecord) -> StandbyStatus {
        let why = format!(
            "it has diverged from {}, which took over at {}",
            record.node, record.fork
        );
        let kind = if self.memo.rewinds < MAX_REWINDS {
            RepairKind::Rewind
        } else {
            RepairKind::Copy
        };
        self.shut_down_for_repair(kind, why)
    }

    pub fn shut_down_for_repair(&mut self, kind: RepairKind, why: String) -> StandbyStatus {
        self.memo.is_following = false;
        if kind == RepairKind::Copy
            && let Some(obstacle) = self.copy_obstacle(&why)
        {
            return StandbyStatus::Unfit(obstacle);
        }
        self.memo.require_repair(kind, why.clone());
        self.restart(why)
    }

    pub fn has_diverged(
        &self,
        record: &PromotionRecord,
        position: &DataPosition,
        point: WalPoint,
    ) -> bool {
        lineage::has_diverged(
            record,
            self.facts.history.as_ref(),
            &self.facts.policy.node,
            position,
            point,
        )
    }

    pub fn can_judge_history(&self, record: &PromotionRecord, position: &DataPosition) -> bool {
        self.facts.history.is_some() || !needs_history(record, position, &self.memo)
    }
}

pub fn wal_removed_reason(record: &PromotionRecord) -> String {
    format!("{} no longer has the WAL that it lacks", record.node)
}
