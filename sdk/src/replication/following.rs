//! A replica while there is a primary: it follows that, or is repaired from it.

use std::time::Duration;

use super::fitness::Fitness;
use super::instance::{Instance, SHORT_WAIT, TROUBLE_GRACE_MS};
use super::lineage::{self, Lineage, Sample};
use super::saved_state::{Mode, elapsed_ms, now_ms};
use super::{Record, Replicated, repair};
use crate::election::{LogPosition, REPLICA_SCORE};
use crate::{Result, Score};

impl<A: Replicated> Instance<'_, A> {
    pub fn follow_primary(&self, record: &Record) -> Result<Fitness> {
        let fitness = self.follow_if_fit(record)?;
        if self.is_synchronous() {
            self.publish_link(record.term, fitness.problem.is_none())?;
        }
        Ok(fitness)
    }

    fn follow_if_fit(&self, record: &Record) -> Result<Fitness> {
        let cx = self.cx;
        let primary = &record.node;
        let was_following = self.mode() == Mode::following(record);
        let has_lost_link = cx.is_recurring() && !self.is_receiving();
        if has_lost_link && let Ok(Some(damage)) = self.agent.needs_repair(cx) {
            return self.give_up_data(record, damage);
        }
        match self.judge_lineage(record) {
            Ok(Lineage::Fits) => {}
            Ok(Lineage::Unknown) => {
                let problem = format!("its data is yet to be compared with that of {primary}");
                return Ok(Fitness::unfit(problem));
            }
            Ok(Lineage::Diverged) => {
                cx.warn_on_error(self.go_idle());
                return self.give_up_data(record, format!("it has writes that {primary} lacks"));
            }
            Err(error) => return Ok(self.note_lag(format!("its position is unknown: {error}"))),
        }

        if !was_following || has_lost_link {
            // An election must know of every replica that may have confirmed a write.
            if let Some(witnesses) = &record.witnesses
                && !witnesses.iter().any(|witness| witness == cx.node())
            {
                return Ok(Fitness::unfit(format!("{primary} has yet to admit it")));
            }
            // A published position must be final, and following will move it.
            if self.mode() == Mode::Idle {
                self.attributes.set_report(None)?;
            }
            if let Err(error) = self.follow_node(primary, record.timeline, &record.fork) {
                return Ok(self.note_lag(format!("it cannot follow {primary}: {error}")));
            }
            self.set_mode(Mode::following(record));
        }

        let timeout = if was_following {
            Duration::ZERO
        } else {
            SHORT_WAIT.min(cx.remaining() / 2)
        };
        let joined = cx
            .within(timeout)
            .wait_until("", || Ok(self.has_joined(record)));
        if joined.is_err() {
            return Ok(self.note_lag(format!("it does not receive from {primary} yet")));
        }
        let mut saved = self.saved.borrow_mut();
        saved.has_followed = true;
        saved.joined_term = Some(record.term);
        saved.checked_at_ms = now_ms();
        Ok(Fitness::candidate(REPLICA_SCORE))
    }

    /// For a copy whose data cannot go on from the primary's.
    fn give_up_data(&self, record: &Record, damage: String) -> Result<Fitness> {
        self.saved.borrow_mut().has_followed = false;
        if A::REPAIRS {
            self.cx
                .warn(format_args!("repairing this copy, since {damage}"));
            self.begin_repair(record)?;
        }
        Ok(Fitness::unfit(damage))
    }

    fn judge_lineage(&self, record: &Record) -> Result<Lineage> {
        // A service with a plain position drops by itself what its source lacks.
        if !record.fork.has_origins() {
            return Ok(Lineage::Fits);
        }
        if self.mode() != Mode::following(record) {
            self.go_idle()?;
        }
        // The sample must be no newer than the announcement that it is noted with.
        let own = self.history()?;
        let announcement = self.attributes.primary_announcement(&record.node)?;
        let announced = announcement.and_then(|text| Sample::from_announcement(&text, record.term));
        let sample = &mut self.saved.borrow_mut().sample;
        Ok(lineage::judge(&own, record, announced.as_ref(), sample))
    }

    pub fn begin_repair(&self, record: &Record) -> Result {
        self.attributes.set_report(None)?;
        let mut saved = self.saved.borrow_mut();
        saved.mode = Mode::Unknown;
        saved.joined_term = None;
        saved.sample = None;
        // It has announced itself, whatever the last notify lists said.
        if !saved.running_peers.contains(&record.node) {
            saved.running_peers.push(record.node.clone());
        }
        saved.repair_source = Some(record.node.clone());
        repair::begin::<A>(self.cx, &record.node, record.timeline)
    }

    pub fn is_receiving(&self) -> bool {
        self.agent.is_receiving(self.cx).unwrap_or(false)
    }

    /// Whether it receives, and its data has come to the primary's generation.
    fn has_joined(&self, record: &Record) -> bool {
        self.is_receiving()
            && self.history().is_ok_and(|history| {
                history.timeline() == record.timeline && history.contains(&record.fork)
            })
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
}
