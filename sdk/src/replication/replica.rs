//! An instance that does not lead: it follows the primary, or stops receiving and stands for
//! election.

use std::time::Duration;

use super::ballot::CopyReport;
use super::instance::Instance;
use super::saved_state::{Mode, elapsed_ms, now_ms};
use super::{Position, Replicated, Source};
use crate::election::{
    BEHIND_SCORE, LogPosition, PRIMARY_SCORE, PromotionRecord, REPLICA_SCORE, Verdict, VoteCount,
    is_of_term,
};
use crate::{Notification, Result, Score};

/// For an attribute to arrive, or a replica to connect.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// How far apart the instances get one notification, unless Pacemaker throttles itself.
const NOTIFICATION_SPREAD_MS: u64 = 500;
/// Trouble that is shorter may be a failover. It is longer than Corosync takes to give a node up.
const TROUBLE_GRACE_MS: u64 = 15_000;
/// Trouble that is shorter is not shown to the operator.
const SHOW_TROUBLE_AFTER_MS: u64 = TROUBLE_GRACE_MS / 3;

/// An instance's score, and what is wrong with it.
pub struct Fitness {
    pub score: Score,
    pub problem: Option<String>,
}

impl Fitness {
    pub fn candidate(score: u32) -> Self {
        Self {
            score: Score::Preference(score),
            problem: None,
        }
    }

    fn unfit(problem: String) -> Self {
        Self {
            score: Score::Never,
            problem: Some(problem),
        }
    }
}

/// The mode of a replica that follows the recorded primary.
fn following(record: &PromotionRecord<Position>) -> Mode {
    Mode::Following {
        node: record.node.clone(),
        term: record.term,
    }
}

impl<A: Replicated> Instance<'_, A> {
    /// A demote is announced also when it has failed, and the primary then takes writes until it is
    /// stopped.
    pub fn is_source_still_primary(&self) -> Result<bool> {
        let Mode::Following { node, term } = self.mode() else {
            return Ok(false);
        };
        if !self.has_announced(&node, term)? {
            return Ok(false);
        }
        let record = self.attributes.read_record::<Position>()?;
        Ok(record.is_some_and(|record| record.end.is_none()))
    }

    /// Keeps the status attribute up to date.
    pub fn show_problem(&self, problem: Option<String>) -> Result {
        let mut saved = self.saved.borrow_mut();
        let is_recent = saved
            .troubled_since_ms
            .is_some_and(|since| elapsed_ms(since) < SHOW_TROUBLE_AFTER_MS);
        let problem = if is_recent { None } else { problem };
        if problem == saved.shown_problem {
            return Ok(());
        }
        if let Some(problem) = &problem {
            self.cx
                .warn(format_args!("not fit for promotion: {problem}"));
        }
        self.attributes.show_status(problem.as_deref())?;
        saved.shown_problem = problem;
        Ok(())
    }

    /// Has the copy follow the primary or stand for election, and notes since when it has had a
    /// problem.
    pub fn reconcile_replica(&self) -> Result<Fitness> {
        let fitness = self.follow_or_stand_for_election()?;
        let mut saved = self.saved.borrow_mut();
        if fitness.problem.is_some() {
            saved.troubled_since_ms.get_or_insert_with(now_ms);
        } else {
            saved.troubled_since_ms = None;
        }
        Ok(fitness)
    }

    fn follow_or_stand_for_election(&self) -> Result<Fitness> {
        let mode = self.mode();
        let is_steady = self.cx.is_recurring()
            && self.has_followed()
            && matches!(mode, Mode::Following { .. })
            && self.is_receiving();
        if is_steady && !self.is_recheck_due() {
            return Ok(Fitness::candidate(REPLICA_SCORE));
        }
        let Some(record) = self.attributes.read_record::<Position>()? else {
            return self.stand_for_election(None);
        };
        let was_following = mode == following(&record);
        let needs_no_announcement = was_following && (is_steady || !self.cx.is_recurring());
        if self.may_be_primary(&record)
            && (needs_no_announcement || self.wait_for_announcement(&record)?)
        {
            return self.follow_primary(&record);
        }
        // The last writes of a demoted primary may still be on their way.
        if was_following && let Some(end) = record.end {
            self.wait_for_position(end, SHORT_WAIT);
        }
        self.stand_for_election(Some(record))
    }

    fn follow_primary(&self, record: &PromotionRecord<Position>) -> Result<Fitness> {
        let cx = self.cx;
        let primary = &record.node;
        let was_following = self.mode() == following(record);
        if !was_following || (cx.is_recurring() && !self.is_receiving()) {
            // A published position must be final, and following will move it.
            if self.mode() == Mode::Idle {
                self.attributes.set_report(None)?;
            }
            self.set_mode(Mode::Unknown);
            let source = Source {
                node: primary,
                generation: record.timeline,
            };
            if let Err(error) = self.agent.follow(cx, Some(source)) {
                return Ok(self.note_lag(format!("it cannot follow {primary}: {error}")));
            }
            self.set_mode(following(record));
        }

        let timeout = if was_following {
            Duration::ZERO
        } else {
            SHORT_WAIT.min(cx.remaining() / 2)
        };
        let joined = cx
            .within(timeout)
            .wait_until("", || Ok(self.has_joined(record.timeline)));
        if joined.is_err() {
            return Ok(self.note_lag(format!("it does not receive from {primary} yet")));
        }
        let mut saved = self.saved.borrow_mut();
        saved.has_followed = true;
        saved.checked_at_ms = now_ms();
        Ok(Fitness::candidate(REPLICA_SCORE))
    }

    fn is_receiving(&self) -> bool {
        self.agent.is_receiving(self.cx).unwrap_or(false)
    }

    /// Whether it receives, and its data has come to the generation.
    fn has_joined(&self, generation: u32) -> bool {
        self.is_receiving()
            && self
                .agent
                .position(self.cx)
                .is_ok_and(|position| position.timeline() == generation)
    }

    /// Whether nothing that this action is told speaks against the recorded primary being in its
    /// role.
    fn may_be_primary(&self, record: &PromotionRecord<Position>) -> bool {
        let fits_notify_lists = self
            .cx
            .transition()
            .is_none_or(|transition| transition.promoted() == [&record.node]);
        fits_notify_lists && record.end.is_none() && record.node != self.cx.node()
    }

    fn has_announced(&self, node: &str, term: u64) -> Result<bool> {
        let announcement = self.attributes.primary_announcement(node)?;
        Ok(announcement.is_some_and(|text| is_of_term(&text, term)))
    }

    /// Pacemaker notifies of a promotion also when it has failed, so only the primary's own
    /// announcement counts.
    fn wait_for_announcement(&self, record: &PromotionRecord<Position>) -> Result<bool> {
        let timeout = if self.cx.transition().is_some() {
            SHORT_WAIT
        } else {
            Duration::ZERO
        };
        let mut answer = Ok(false);
        let _ = self.cx.within(timeout).wait_until("", || {
            answer = self.has_announced(&record.node, record.term);
            answer.clone()
        });
        answer
    }

    /// The primary may just have failed, so a replica that does not receive stays a candidate for a
    /// while.
    fn note_lag(&self, problem: String) -> Fitness {
        let mut saved = self.saved.borrow_mut();
        if saved
            .troubled_since_ms
            .is_some_and(|since| elapsed_ms(since) >= TROUBLE_GRACE_MS)
        {
            saved.has_followed = false;
        }
        let score = if saved.has_followed {
            Score::Preference(REPLICA_SCORE)
        } else {
            Score::Never
        };
        Fitness {
            score,
            problem: Some(problem),
        }
    }

    /// Whether the copy gets to `goal`. It may take long, as long as it keeps moving.
    pub fn wait_for_position(&self, goal: Position, stall_timeout: Duration) -> bool {
        let cx = self.cx.with_half_the_time();
        let mut reached = None;
        while reached < Some(goal) {
            let moved = cx.within(stall_timeout).wait_until("", || {
                let previous = reached;
                reached = self.agent.position(&cx).ok();
                Ok(reached != previous)
            });
            if moved.is_err() || cx.remaining().is_zero() {
                break;
            }
        }
        reached >= Some(goal)
    }

    /// Stops receiving, and tells the peers how far it has got, or that it cannot tell.
    pub fn go_idle_and_report(
        &self,
        record: Option<&PromotionRecord<Position>>,
    ) -> Result<Position> {
        let position = self.go_idle();
        let report = CopyReport::new(position.clone().ok(), self.has_followed());
        let term = record.map_or(0, |record| record.term);
        self.attributes
            .set_report(Some(&report.format_for_term(term)))?;
        position
    }

    fn go_idle(&self) -> Result<Position> {
        if self.mode() != Mode::Idle {
            self.agent.follow(self.cx, None)?;
            self.set_mode(Mode::Idle);
        }
        self.agent.position(self.cx)
    }

    fn stand_for_election(&self, record: Option<PromotionRecord<Position>>) -> Result<Fitness> {
        let position = match self.go_idle_and_report(record.as_ref()) {
            Ok(position) => position,
            Err(error) => return Ok(Fitness::unfit(format!("its position is unknown: {error}"))),
        };
        let count = self.count_once_peers_have_reported(position, record.as_ref())?;
        Ok(match count.verdict {
            Verdict::Promote(_) => Fitness::candidate(self.winner_score(record.as_ref())),
            Verdict::CatchUp { .. } if self.has_followed() => Fitness::candidate(REPLICA_SCORE),
            Verdict::CatchUp { .. } => Fitness::candidate(BEHIND_SCORE),
            Verdict::Refuse(refusal) => Fitness::unfit(refusal.reason),
        })
    }

    fn count_once_peers_have_reported(
        &self,
        position: Position,
        record: Option<&PromotionRecord<Position>>,
    ) -> Result<VoteCount<Position>> {
        // The peers are publishing in the same notification. The last primary has done so before,
        // or is dead.
        let mut publishing = match self.cx.notification() {
            Some(Notification::After(_)) => self.active_peers()?,
            _ => Vec::new(),
        };
        if let Some(record) = record {
            publishing.retain(|peer| *peer != record.node);
        }
        let peers = self.peers()?;
        let started_at = now_ms();
        loop {
            let count = self.hold_election(position, record.cloned(), &peers)?;
            let waited_ms = elapsed_ms(started_at);
            let may_change =
                waited_ms < NOTIFICATION_SPREAD_MS && count.awaits_reports(&publishing, waited_ms);
            if !may_change || !self.back_off(waited_ms) {
                return Ok(count);
            }
        }
    }

    /// Among equal positions, one that a restart has left uncertain gives way.
    fn winner_score(&self, record: Option<&PromotionRecord<Position>>) -> u32 {
        let own_record = record.filter(|record| record.node == self.cx.node());
        match own_record {
            Some(record) if record.end.is_some() => PRIMARY_SCORE,
            _ if self.has_followed() => REPLICA_SCORE,
            Some(_) => REPLICA_SCORE - 1,
            None => REPLICA_SCORE - 2,
        }
    }
}
