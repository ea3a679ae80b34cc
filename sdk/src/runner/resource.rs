//! The resource that an action works on, and how it is observed.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crate::context::RawParameters;
use crate::error::catch_panic;
use crate::{
    Agent, Context, Definition, Error, Explain, Reach, Result, State, parameters, score,
    signs_of_life, start_record,
};

/// The least and the most time for an observation that may hang.
const MIN_OBSERVATION_TIME: Duration = Duration::from_millis(100);
const MAX_OBSERVATION_TIME: Duration = Duration::from_secs(5);
/// How long after its deadline an observer may still answer.
const OBSERVER_GRACE: Duration = Duration::from_millis(100);

/// An agent with its parameters, during one action.
pub struct Resource<'a, A> {
    pub definition: &'a Definition<A>,
    pub agent: Arc<A>,
    pub cx: &'a Context,
    /// `None` if they are invalid, and so not worth recording.
    valid_parameters: Option<RawParameters>,
}

impl<'a, A: Agent> Resource<'a, A> {
    pub fn new(
        definition: &'a Definition<A>,
        agent: A,
        valid_parameters: Option<RawParameters>,
        cx: &'a Context,
    ) -> Self {
        Self {
            definition,
            agent: Arc::new(agent),
            cx,
            valid_parameters,
        }
    }

    pub fn check_host(&self) -> Result {
        match catch_panic(|| self.agent.check_host(self.cx)) {
            Err(error) if !error.is_panic() => Err(error.with_default_reach(Reach::Host)),
            result => result,
        }
    }

    /// The first observation of an action. On a host that cannot run the resource, a failure may
    /// count as stopped.
    pub fn observe_initial_state(&self) -> Result<State> {
        match self.observe(self.cx) {
            Err(error) if !start_record::exists(self.cx) && self.is_explained_by_host(&error) => {
                ensure_no_trace::<A>(self.cx, &error)?;
                self.cx.debug(format!(
                    "taken as stopped, since this host cannot run it: {error}"
                ));
                Ok(State::Stopped)
            }
            observed => observed,
        }
    }

    /// Whether an observation has failed because this host lacks what the resource needs.
    fn is_explained_by_host(&self, failure: &Error) -> bool {
        // Unless the author blames the host, there must be a place where the service would have
        // left a trace.
        let can_be_checked =
            failure.reach == Reach::Host || !identifying_paths::<A>(self.cx).is_empty();
        failure.is_answer()
            && can_be_checked
            && self.check_host().is_err_and(|error| error.is_answer())
    }

    pub fn observe(&self, cx: &Context) -> Result<State> {
        let observation = if let Some(status) = self.repair_status() {
            Ok(State::Degraded(status))
        } else if cx.stop_follows() {
            // A hung service may hang the observer, and must be stopped all the same.
            self.observe_in_thread(cx)
        } else {
            catch_panic(|| self.agent.observe(cx))
        };
        match &observation {
            Ok(state) => cx.trace(format_args!("observed {state}")),
            Err(error) => cx.trace(format_args!("observation failed: {error}")),
        }
        observation
    }

    /// `None` unless the data of a replicated service is incomplete. The resource is then active,
    /// whether or not the service runs.
    pub fn repair_status(&self) -> Option<String> {
        (self.definition.replication_hooks()?.repair_status)(self.cx)
    }

    fn observe_in_thread(&self, cx: &Context) -> Result<State> {
        let agent = Arc::clone(&self.agent);
        let time_limit = (cx.remaining() / 4).clamp(MIN_OBSERVATION_TIME, MAX_OBSERVATION_TIME);
        let observer_cx = cx.within(time_limit);
        let timeout = observer_cx.remaining() + OBSERVER_GRACE;
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let observed = catch_panic(|| agent.observe(&observer_cx));
            let _ = sender.send(observed);
        })?;
        receiver
            .recv_timeout(timeout)
            .unwrap_or_else(|_| Err(Error::timeout("observation hangs")))
    }

    pub fn record_parameters(&self) -> Result {
        match &self.valid_parameters {
            Some(parameters) => start_record::save(self.cx, parameters),
            None => Ok(()),
        }
    }

    pub fn publish_score(&self, state: &State) {
        let Some(roles) = &self.definition.roles else {
            return;
        };
        let score = catch_panic(|| (roles.score)(&self.agent, self.cx, state));
        let published =
            score.and_then(|score| score::publish(self.cx, score, self.definition.score_refresh));
        self.cx
            .warn_on_error(published.explain("the promotion score was not set"));
    }
}

fn identifying_paths<A: Agent>(cx: &Context) -> Vec<PathBuf> {
    parameters::identifying_paths::<A>(&cx.parameters(), cx.instance())
}

/// Fails if anything suggests that the resource is active. `obstacle` is why the agent cannot look
/// for itself.
pub fn ensure_no_trace<A: Agent>(cx: &Context, obstacle: &Error) -> Result {
    if start_record::exists(cx) {
        return Err(Error::attempt(format!(
            "the resource may be running, but {obstacle}"
        )));
    }
    match signs_of_life::find(&identifying_paths::<A>(cx)) {
        Some(trace) => Err(Error::attempt(format!(
            "the resource may be running, since {trace}, but {obstacle}"
        ))),
        None => Ok(()),
    }
}

/// An observation that is not the one wanted, as an error.
pub fn unexpected_state(observed: Result<State>) -> Error {
    match observed {
        Err(error) => error,
        Ok(State::Stopped) => Error::attempt("the resource is not running"),
        Ok(State::Failed(reason) | State::FailedPromoted(reason)) => Error::attempt(reason),
        Ok(state) if state.is_promoted() => Error::attempt("the resource is promoted"),
        Ok(_) => Error::attempt("the resource is running"),
    }
}
