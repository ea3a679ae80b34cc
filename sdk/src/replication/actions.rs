//! What a replicated service does in each of Pacemaker's actions.

use super::fitness::Fitness;
use super::instance::Instance;
use super::repair_status::RepairStatus;
use super::saved_state::{Mode, SavedState};
use super::{Replicated, repair};
use crate::action::Action;
use crate::election::{self, PRIMARY_SCORE};
use crate::roles::ReplicationHooks;
use crate::{Context, Error, Notification, Operation, Promotable, Result, Score, State};

impl<A: Replicated> Promotable for A {
    fn promote(&self, cx: &Context) -> Result {
        Instance::run(self, cx, Instance::promote)
    }

    fn demote(&self, cx: &Context) -> Result {
        Instance::run(self, cx, Instance::demote)
    }

    fn score(&self, cx: &Context, state: &State) -> Result<Score> {
        Instance::run(self, cx, |instance| instance.reconcile(state))
    }

    fn __replication_hooks() -> Option<ReplicationHooks<Self>> {
        Some(ReplicationHooks {
            before_start: |agent, cx| Instance::run(agent, cx, Instance::prepare_for_start),
            after_stop: |agent, cx| Instance::run(agent, cx, Instance::reset),
            on_notification: |agent, cx, state| {
                Instance::run(agent, cx, |instance| instance.handle_notification(state))
            },
            problem: |cx| SavedState::load(cx).shown_problem,
            repair_status: |cx| Some(Instance::<A>::repair_status(cx)?.description),
            run_repair: repair::run_job::<A>,
            cancel_repair: repair::cancel,
        })
    }
}

impl<A: Replicated> Instance<'_, A> {
    fn prepare_for_start(&self) -> Result {
        election::require_notified_clone(self.cx)?;
        // Its replicas let go of it only after this action, and until then would copy whatever it
        // came back with.
        if self.mode() == Mode::Leading && self.cx.action() == Action::Demote {
            return Err(Error::attempt(
                "the primary has died, and must be stopped before it starts again",
            ));
        }
        self.reset()?;
        if A::REPAIRS && self.label()?.is_incomplete {
            RepairStatus::waiting().save(self.cx)?;
        }
        Ok(())
    }

    /// Withdraws all that it has published, and forgets all but its peers.
    fn reset(&self) -> Result {
        let old = self.saved.take();
        // Whatever the saved state says: an announcement that outlived its service would have the
        // replicas copy what comes back.
        let announcement_withdrawn = self.attributes.set_primary_announcement(None);
        let report_withdrawn = self.attributes.set_report(None);
        self.cx
            .warn_on_error(announcement_withdrawn.and(report_withdrawn));
        if self.is_synchronous() {
            self.cx.warn_on_error(self.withdraw_link());
        }
        if old.shown_problem.is_some() {
            self.cx.warn_on_error(self.attributes.show_status(None));
        }
        self.saved.replace(SavedState {
            peers: old.peers,
            active_peers: old.active_peers,
            running_peers: old.running_peers,
            ..SavedState::default()
        });
        Ok(())
    }

    /// Brings the service and the attributes in line with the cluster, after every action that
    /// leaves it running.
    fn reconcile(&self, state: &State) -> Result<Score> {
        let fitness = if state.is_promoted() {
            self.reconcile_primary()
        } else if self.cx.is_probe() {
            return Ok(self.saved.borrow().score.unwrap_or(Score::Unchanged));
        } else {
            self.reconcile_replica()?
        };
        if self.cx.is_recurring() {
            self.cx.warn_on_error(self.show_problem(fitness.problem));
        }
        self.saved.borrow_mut().score = Some(fitness.score);
        Ok(fitness.score)
    }

    fn reconcile_primary(&self) -> Fitness {
        let mut fitness = Fitness::candidate(PRIMARY_SCORE);
        self.saved.borrow_mut().troubled_since_ms = None;
        if self.cx.expects_promoted() {
            match self.recheck_primary() {
                Ok(problem) => fitness.problem = problem,
                Err(error) => self.cx.warn(error),
            }
        }
        fitness
    }

    /// Returns the score, if that has changed.
    fn handle_notification(&self, state: &State) -> Result<Score> {
        let Some(notification) = self.cx.notification() else {
            return Ok(Score::Unchanged);
        };
        let lacks_primary = self
            .cx
            .transition()
            .is_some_and(|transition| transition.promoted().is_empty());
        if state.is_promoted() {
            let loses_witness =
                self.is_synchronous() && notification == Notification::After(Operation::Stop);
            if (notification.operation() == Operation::Start || loses_witness) && !lacks_primary {
                self.refresh_record()?;
            }
            return Ok(Score::Unchanged);
        }
        if !self.concerns_replica(notification, lacks_primary)? {
            return Ok(Score::Unchanged);
        }

        let old_score = self.saved.borrow().score;
        match self.reconcile(state) {
            Ok(score) if old_score == Some(score) => Ok(Score::Unchanged),
            Ok(score) => Ok(score),
            Err(error) => {
                // Even without the cluster's tools, it must let go of a primary that may come back
                // with less.
                if lacks_primary && Self::repair_status(self.cx).is_none() {
                    self.set_mode(Mode::Unknown);
                    self.cx.warn_on_error(self.agent.follow(self.cx, None));
                }
                Err(error)
            }
        }
    }

    /// Whether the notification may mean that a replica must follow another node, or none.
    fn concerns_replica(&self, notification: Notification, lacks_primary: bool) -> Result<bool> {
        match notification {
            Notification::Before(_) if !lacks_primary || self.mode() == Mode::Idle => Ok(false),
            Notification::After(Operation::Demote) | Notification::Before(Operation::Stop) => {
                Ok(!self.is_source_still_primary()?)
            }
            _ => Ok(true),
        }
    }
}
