//! Probes and recurring monitors.

use super::reply::{OcfCode, Reply};
use super::resource::Resource;
use crate::error::catch_panic;
use crate::{Agent, Error, Explain, Result, State, restart, start_record};

impl<A: Agent> Resource<'_, A> {
    pub fn monitor(&self) -> Result<Reply> {
        let cx = self.cx;
        let state = match self.observe_initial_state() {
            Ok(state) => self.fail_if_restart_is_overdue(state),
            // After a probe that says "not installed", Pacemaker takes the resource for stopped.
            Err(error) if cx.is_probe() => return Err(Error::attempt(error)),
            Err(error) => return Err(error),
        };
        if state != State::Stopped && cx.is_probe() && !start_record::exists(cx) {
            cx.warn_on_error(self.record_parameters());
        }
        if state.is_working() {
            if cx.is_recurring() && self.repair_status().is_none() {
                self.maintain();
            }
            self.publish_score(&state);
        }

        let state = self.degrade_for_replication(state);
        if state.is_failed()
            && let Some(reason) = state.reason()
        {
            cx.log_failure(reason);
        }
        Ok(Reply::new(OcfCode::from_state(&state), state.reason()))
    }

    fn maintain(&self) {
        let result = catch_panic(|| self.agent.maintain(&self.cx.with_half_the_time()));
        self.cx.warn_on_error(result.explain("upkeep failed"));
    }

    fn fail_if_restart_is_overdue(&self, state: State) -> State {
        let is_replicated = self.definition.replication_hooks().is_some();
        if !is_replicated || !state.is_working() || !self.cx.is_recurring() {
            return state;
        }
        match restart::overdue_reason::<A>(self.cx) {
            Some(reason) if state.is_promoted() => State::FailedPromoted(reason),
            Some(reason) => State::Failed(reason),
            None => state,
        }
    }

    fn degrade_for_replication(&self, state: State) -> State {
        if self.cx.is_recurring()
            && let Some(hooks) = self.definition.replication_hooks()
            && let Some(problem) = (hooks.problem)(self.cx)
        {
            return match state {
                State::Running => State::Degraded(problem),
                State::Promoted => State::DegradedPromoted(problem),
                other => other,
            };
        }
        state
    }
}
