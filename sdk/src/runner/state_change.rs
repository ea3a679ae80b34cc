//! Start, stop, promote and demote: performs the steps of the life cycle, and waits until each
//! shows.

use std::time::Duration;

use super::life_cycle::{self, Observed, Plan, Request, Step};
use super::reply::{OcfCode, Reply};
use super::resource::{Resource, unexpected_state};
use crate::error::catch_panic;
use crate::roles::{Handler, Roles};
use crate::run_files::{self, Leftover};
use crate::{
    Agent, Context, Error, Explain, Result, State, container, restart, score, start_record, unit,
};

/// An observation with less time than this may fail for that reason alone.
const FAIR_OBSERVATION_TIME: Duration = Duration::from_secs(2);

impl<A: Agent> Resource<'_, A> {
    pub fn change_state(&self, request: Request) -> Result<Reply> {
        let observation = self.observe_initial_state();
        let steps = match life_cycle::plan(request, Observed::from_result(&observation)) {
            Plan::Do(steps) => steps,
            Plan::Fail => return Err(unexpected_state(observation)),
            Plan::NotRunning => {
                return Ok(Reply::new(
                    OcfCode::NotRunning,
                    Some("the resource is not running"),
                ));
            }
        };
        let state = self.perform_steps(steps, observation.unwrap_or(State::Stopped))?;

        if request == Request::Stop {
            self.clean_up_after_stop();
        } else if self.cx.stop_follows() {
            self.prepare_for_announced_stop(&state);
        } else {
            if steps.is_empty() {
                self.record_parameters()?;
            }
            self.publish_score(&state);
            // A lost score may be the cause of this demote. Only the DC's copy of the CIB would
            // show that.
            if matches!(request, Request::Demote { .. }) {
                let restored = score::restore_lost(self.cx);
                self.cx
                    .warn_on_error(restored.explain("lost promotion scores were not restored"));
            }
        }
        Ok(Reply::success())
    }

    /// Returns the state that they lead to.
    fn perform_steps(&self, steps: &[Step], mut state: State) -> Result<State> {
        for (index, &step) in steps.iter().enumerate() {
            // An earlier step must leave time for the later.
            let is_last = index + 1 == steps.len();
            let cx = if is_last {
                self.cx.clone()
            } else {
                self.cx.with_half_the_time()
            };
            match self.perform_step(step, &cx) {
                Ok(reached) => state = reached,
                Err(error) if step == Step::TryDemote => {
                    self.cx.warn(format!("stopping without a demote: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(state)
    }

    fn perform_step(&self, step: Step, cx: &Context) -> Result<State> {
        let handler: Handler<A> = match step {
            Step::Start => {
                self.prepare_for_start()?;
                if let Some(status) = self.repair_status() {
                    return Ok(State::Degraded(status));
                }
                A::start
            }
            Step::Stop => {
                if self.cancel_repair(cx)? && matches!(self.observe(cx), Ok(State::Stopped)) {
                    return Ok(State::Stopped);
                }
                A::stop
            }
            Step::Promote => self.roles()?.promote,
            Step::Demote | Step::TryDemote => self.roles()?.demote,
        };
        cx.trace(format_args!("calling {}", step.action_name()));
        match catch_panic(|| handler(&self.agent, cx)) {
            Ok(()) if step == Step::Start => self.finish_start(cx),
            Ok(()) => self.confirm(step, cx),
            // The service may have gone by itself in the meantime.
            Err(error) if step == Step::Stop && matches!(self.observe(cx), Ok(State::Stopped)) => {
                cx.warn(format!("stopped, although: {error}"));
                Ok(State::Stopped)
            }
            Err(error) => Err(error),
        }
    }

    /// Waits until the resource is running, and then lets the agent do the rest.
    pub fn finish_start(&self, cx: &Context) -> Result<State> {
        let state = self.confirm(Step::Start, cx)?;
        catch_panic(|| self.agent.after_start(cx))?;
        Ok(state)
    }

    /// Returns whether there was one.
    fn cancel_repair(&self, cx: &Context) -> Result<bool> {
        if let Some(hooks) = self.definition.replication_hooks()
            && self.repair_status().is_some()
        {
            (hooks.cancel_repair)(cx)?;
            return Ok(true);
        }
        Ok(false)
    }

    fn roles(&self) -> Result<&Roles<A>> {
        let roles = self.definition.roles.as_ref();
        roles.ok_or_else(|| Error::attempt("the resource is promoted, but the agent has no roles"))
    }

    fn prepare_for_start(&self) -> Result {
        self.check_host()?;
        if let Some(hooks) = self.definition.replication_hooks() {
            catch_panic(|| (hooks.before_start)(&self.agent, self.cx))?;
        }
        self.record_parameters()
    }

    /// After a demote that the cluster means to follow with a stop.
    fn prepare_for_announced_stop(&self, state: &State) {
        if *state == State::Stopped {
            self.call_after_stop_hook();
        } else if self.definition.replication_hooks().is_some() {
            self.cx.warn_on_error(restart::mark_if_due::<A>(self.cx));
        }
    }

    fn clean_up_after_stop(&self) {
        start_record::remove(self.cx);
        restart::forget(self.cx);
        self.remove_leftovers();
        self.call_after_stop_hook();
        if self.definition.roles.is_some() {
            let deleted = score::delete(self.cx);
            self.cx
                .warn_on_error(deleted.explain("the promotion score was not deleted"));
        }
    }

    fn remove_leftovers(&self) {
        run_files::remove_secrets(self.cx);
        let cx = self.cx.with_half_the_time();
        for leftover in run_files::take_leftovers(&cx) {
            let removed = match leftover {
                Leftover::Unit(name) => unit::release(&cx, &name),
                Leftover::Container(name) => container::remove_ended(&cx, &name),
            };
            cx.warn_on_error(removed.explain("cannot clean up after the stop"));
        }
    }

    fn call_after_stop_hook(&self) {
        if let Some(hooks) = self.definition.replication_hooks() {
            let result = catch_panic(|| (hooks.after_stop)(&self.agent, self.cx));
            self.cx.warn_on_error(result);
        }
    }

    /// Observes until the step has taken effect, or no longer can.
    pub fn confirm(&self, step: Step, cx: &Context) -> Result<State> {
        let fair_time = FAIR_OBSERVATION_TIME.min(cx.remaining() / 2);
        let mut last_observation: Option<Result<State>> = None;
        // A start may take a while to show, and a demote may restart the service.
        let mut stopped_means_dead = step != Step::Start && step != Step::Demote;
        let ends_the_wait = |error: &Error| match step {
            Step::Stop => error.is_panic(),
            _ => error.is_final(),
        };
        let waited = cx.wait_until("", || {
            let had_fair_time = cx.remaining() >= fair_time;
            let observation = self.observe(cx);
            let observed = Observed::from_result(&observation);
            let is_done = step.is_confirmed_by(observed, cx.stop_follows());
            let has_died = stopped_means_dead && observed == Observed::Stopped;
            let is_final = observation.as_ref().is_err_and(ends_the_wait);
            let is_hopeless = !is_done && (has_died || is_final);
            stopped_means_dead = step == Step::Start && observed == Observed::Failed;

            // One that the deadline has cut short must not hide the cause that an earlier one
            // found.
            let was_cut_short = !had_fair_time || cx.remaining().is_zero();
            if is_done || is_hopeless || !was_cut_short || last_observation.is_none() {
                last_observation = Some(observation);
            }
            if is_hopeless {
                // This only ends the wait. The last observation gives the reason.
                return Err(Error::attempt(""));
            }
            Ok(is_done)
        });
        let observation = last_observation.unwrap_or(Ok(State::Stopped));
        match observation {
            _ if waited.is_ok() => observation,
            Err(error) if ends_the_wait(&error) => Err(error),
            _ => Err(unexpected_state(observation))
                .explain(format_args!("{} did not take effect", step.action_name())),
        }
    }
}
