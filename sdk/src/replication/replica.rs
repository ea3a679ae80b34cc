//! An instance that does not lead: it follows the primary, or stops receiving and stands for
//! election.

use std::time::Duration;

use super::ballot::CopyReport;
use super::fitness::Fitness;
use super::instance::{Instance, SHORT_WAIT, TROUBLE_GRACE_MS};
use super::repair_status::RepairStatus;
use super::saved_state::{Mode, elapsed_ms, now_ms};
use super::{History, Record, Replicated};
use crate::election::{BEHIND_SCORE, PRIMARY_SCORE, REPLICA_SCORE, Verdict, VoteCount, is_of_term};
use crate::{Notification, Result, background};

/// How far apart the instances get one notification, unless Pacemaker throttles itself.
const NOTIFICATION_SPREAD_MS: u64 = 500;
/// Trouble that is shorter is not shown to the operator.
const SHOW_TROUBLE_AFTER_MS: u64 = TROUBLE_GRACE_MS / 3;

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
        let record = self.attributes.read_record::<History>()?;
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
            self.cx.warn(format_args!("degraded: {problem}"));
        }
        self.attributes.show_status(problem.as_deref())?;
        saved.shown_problem = problem;
        Ok(())
    }

    /// Has the copy follow the primary or stand for election, and notes since when it has had a
    /// problem.
    pub fn reconcile_replica(&self) -> Result<Fitness> {
        let fitness = match Self::repair_status(self.cx) {
            Some(status) => self.reconcile_incomplete(status)?,
            None => self.follow_or_stand_for_election()?,
        };
        if fitness.problem.is_some() {
            let mut saved = self.saved.borrow_mut();
            saved.troubled_since_ms.get_or_insert_with(now_ms);
            return Ok(fitness);
        }
        self.saved.borrow_mut().troubled_since_ms = None;
        // An election has asked already.
        if self.mode() != Mode::Idle
            && let Some(reason) = self.veto()
        {
            return Ok(Fitness::unfit(reason));
        }
        Ok(fitness)
    }

    fn follow_or_stand_for_election(&self) -> Result<Fitness> {
        let mode = self.mode();
        let is_steady = self.cx.is_recurring()
            && self.has_followed()
            && matches!(mode, Mode::Following { .. })
            && self.saved.borrow().troubled_since_ms.is_none()
            && self.is_receiving();
        if is_steady && !self.is_recheck_due() {
            return Ok(Fitness::candidate(REPLICA_SCORE));
        }
        let Some(record) = self.attributes.read_record::<History>()? else {
            return self.stand_for_election(None);
        };
        let was_following = mode == Mode::following(&record);
        let needs_no_announcement = was_following && (is_steady || !self.cx.is_recurring());
        if self.may_be_primary(&record)
            && (needs_no_announcement || self.wait_for_announcement(&record)?)
        {
            return self.follow_primary(&record);
        }
        // The last writes of a demoted primary may still be on their way.
        if was_following && let Some(end) = &record.end {
            self.wait_for_position(end, SHORT_WAIT);
        }
        self.stand_for_election(Some(record))
    }

    /// An incomplete copy is repaired from the primary. Without one, it tells the peers that it has
    /// nothing, so that they need not wait for it.
    fn reconcile_incomplete(&self, mut status: RepairStatus) -> Result<Fitness> {
        // Its connection to a node without power might never end.
        if self.has_repair_lost_its_source() {
            background::cancel(self.cx)?;
            self.saved.borrow_mut().repair_source = None;
            status = RepairStatus::waiting();
            status.save(self.cx)?;
        }
        let record = self.attributes.read_record()?;
        match &record {
            Some(record)
                if self.may_be_primary(record) && self.wait_for_announcement(record)? =>
            {
                if status.is_due() {
                    self.begin_repair(record)?;
                }
            }
            _ => self.publish_report(Some(History::default()), record.as_ref())?,
        }
        Ok(Fitness::unfit(status.description))
    }

    fn has_repair_lost_its_source(&self) -> bool {
        let saved = self.saved.borrow();
        let is_gone = |node: &String| saved.peers.is_some() && !saved.running_peers.contains(node);
        saved.repair_source.as_ref().is_some_and(is_gone)
    }

    /// Whether nothing that this action is told speaks against the recorded primary being in its
    /// role.
    fn may_be_primary(&self, record: &Record) -> bool {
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
    fn wait_for_announcement(&self, record: &Record) -> Result<bool> {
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

    /// Whether the copy gets to `goal`. It may take long, as long as it keeps moving.
    pub fn wait_for_position(&self, goal: &History, stall_timeout: Duration) -> bool {
        let cx = self.cx.with_half_the_time();
        let has_arrived =
            |reached: &Option<History>| reached.as_ref().is_some_and(|own| own.contains(goal));
        let mut reached = None;
        while !has_arrived(&reached) {
            let moved = cx.within(stall_timeout).wait_until("", || {
                let previous = reached.take();
                reached = self.agent.history(&cx).ok();
                Ok(reached != previous)
            });
            if moved.is_err() || cx.remaining().is_zero() {
                break;
            }
        }
        has_arrived(&reached)
    }

    /// Stops receiving, and tells the peers how far it has got, or that it cannot tell.
    pub fn go_idle_and_report(&self, record: Option<&Record>) -> Result<History> {
        let position = self.go_idle().and_then(|()| self.history());
        self.publish_report(position.clone().ok(), record)?;
        position
    }

    fn publish_report(&self, position: Option<History>, record: Option<&Record>) -> Result {
        let report = CopyReport::new(position, self.has_followed(), self.is_intact(record)?);
        let term = record.map_or(0, |record| record.term);
        self.attributes
            .set_report(Some(&report.format_for_term(term)))
    }

    fn stand_for_election(&self, record: Option<Record>) -> Result<Fitness> {
        let position = match self.go_idle_and_report(record.as_ref()) {
            Ok(position) => position,
            Err(error) => return Ok(Fitness::unfit(format!("its position is unknown: {error}"))),
        };
        let count = self.count_once_peers_have_reported(&position, record.as_ref())?;
        Ok(match count.verdict {
            Verdict::Promote(_) => Fitness::candidate(self.winner_score(record.as_ref())),
            Verdict::CatchUp { .. } if self.has_followed() => Fitness::candidate(REPLICA_SCORE),
            Verdict::CatchUp { .. } => Fitness::candidate(BEHIND_SCORE),
            Verdict::Refuse(refusal) => Fitness::unfit(refusal.reason),
        })
    }

    fn count_once_peers_have_reported(
        &self,
        position: &History,
        record: Option<&Record>,
    ) -> Result<VoteCount<History>> {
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
            let count = self.hold_election(position.clone(), record.cloned(), &peers)?;
            let waited_ms = elapsed_ms(started_at);
            let may_change =
                waited_ms < NOTIFICATION_SPREAD_MS && count.awaits_reports(&publishing, waited_ms);
            if !may_change || !self.back_off(waited_ms) {
                return Ok(count);
            }
        }
    }

    /// Among equal positions, one that a restart has left uncertain gives way.
    fn winner_score(&self, record: Option<&Record>) -> u32 {
        let own_record = record.filter(|record| record.node == self.cx.node());
        match own_record {
            Some(record) if record.end.is_some() => PRIMARY_SCORE,
            _ if self.has_followed() => REPLICA_SCORE,
            Some(_) => REPLICA_SCORE - 1,
            None => REPLICA_SCORE - 2,
        }
    }
}
