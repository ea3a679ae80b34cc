//! Carries out one action. Exit codes exist only here.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::definition::{Effect, Keeper};
use crate::error::guarded;
use crate::life_cycle::{self, Plan, Request, Seen, Step};
use crate::parameters::{self, Given};
use crate::{
    Agent, Context, Definition, Error, Explain, Reach, Result, State, metadata, record, restart,
    score, traces,
};

const NOTIFY_PATIENCE: Duration = Duration::from_secs(2);
/// An observation with less time than this may fail for that reason alone.
const FAIR_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Success = 0,
    Failed = 1,
    Unimplemented = 3,
    NotInstalled = 5,
    NotConfigured = 6,
    NotRunning = 7,
    Promoted = 8,
    FailedPromoted = 9,
    Degraded = 190,
    DegradedPromoted = 191,
}

pub struct Reply {
    pub code: Code,
    pub reason: Option<String>,
    pub output: String,
}

impl Reply {
    fn of(code: Code, reason: Option<&str>) -> Self {
        Self {
            code,
            reason: reason.map(String::from),
            output: String::new(),
        }
    }

    fn success() -> Self {
        Self::of(Code::Success, None)
    }
}

pub fn run<A: Agent>(definition: &Definition<A>, action: &str, cx: &Context) -> Reply {
    let actions = definition.actions();
    let usage = || format!("usage: {} {}\n", definition.name, actions.join("|"));
    let result = match (action, definition.mistake()) {
        (_, Some(mistake)) => Err(Error::attempt(mistake)),
        ("meta-data", _) => metadata::render(definition).map(|output| Reply {
            output,
            ..Reply::success()
        }),
        ("help" | "usage" | "--help" | "-h", _) => Ok(Reply {
            output: usage(),
            ..Reply::success()
        }),
        _ if !actions.contains(&action) => Ok(Reply {
            output: usage(),
            ..Reply::of(
                Code::Unimplemented,
                Some(&format!("there is no action {action:?}")),
            )
        }),
        _ => guarded(|| dispatch(definition, action, cx)),
    };
    result.unwrap_or_else(|error| {
        cx.log_failure(&error);
        let code = match error.reach {
            _ if action == "stop" => Code::Failed,
            Reach::Attempt => Code::Failed,
            Reach::Host => Code::NotInstalled,
            Reach::Everywhere => Code::NotConfigured,
        };
        Reply::of(code, Some(&error.to_string()))
    })
}

fn dispatch<A: Agent>(definition: &Definition<A>, action: &str, cx: &Context) -> Result<Reply> {
    let given = cx.parameters();
    let read = |given: &Given, lenient: bool| parameters::read::<A>(given, cx.instance(), lenient);
    let valid = read(&given, false).and_then(|agent| {
        guarded(|| agent.validate())
            .map(|()| agent)
            .map_err(|error| error.or_reaching(Reach::Everywhere))
    });
    let (agent, given) = match valid {
        Ok(agent) => (agent, Some(given)),
        Err(error)
            if action == "stop" || action == "notify" || cx.is_probe() || cx.stop_follows() =>
        {
            cx.warn(&error);
            match record::load(cx)
                .map_or_else(|| read(&given, true), |recorded| read(&recorded, true))
            {
                Ok(agent) => (agent, None),
                Err(_) if action == "notify" => return Ok(Reply::success()),
                Err(error) => {
                    ensure_no_trace::<A>(cx, &error)?;
                    return Ok(Reply::of(
                        if cx.is_probe() {
                            Code::NotRunning
                        } else {
                            Code::Success
                        },
                        None,
                    ));
                }
            }
        }
        Err(error) => return Err(error),
    };
    let run = Run {
        definition,
        agent: Arc::new(agent),
        given,
        cx,
    };
    match action {
        "monitor" => run.monitor(),
        "start" => run.warn_of_names().change(Request::Start),
        "stop" => run.change(Request::Stop),
        "promote" => run
            .change(Request::Promote)
            .inspect_err(|_| score::note_failed_promotion(cx)),
        "demote" => run.change(Request::Demote {
            stop_follows: cx.stop_follows(),
            refuse_if_stopped: definition.refuses_idle_demote,
        }),
        "validate-all" => run.warn_of_names().validate().map(|()| Reply::success()),
        "notify" => {
            guarded(|| run.keep_up())
                .unwrap_or_else(|error| cx.error(format!("notify failed: {error}")));
            if let (Some(handler), Some(notification)) = (definition.notify, cx.notification()) {
                guarded(|| handler(&run.agent, cx, notification))
                    .unwrap_or_else(|error| cx.error(format!("notify failed: {error}")));
            }
            Ok(Reply::success())
        }
        _ => run.extra(action).map(|()| Reply::success()),
    }
}

/// Fails if anything suggests that the resource is active. `blindness` is why the agent cannot look for itself.
fn ensure_no_trace<A: Agent>(cx: &Context, blindness: &Error) -> Result {
    if record::exists(cx) {
        return Err(Error::attempt(format!(
            "the resource may be running, but {blindness}"
        )));
    }
    match traces::find(&parameters::identifying_paths::<A>(
        &cx.parameters(),
        cx.instance(),
    )) {
        Some(trace) => Err(Error::attempt(format!(
            "the resource may be running, since {trace}, but {blindness}"
        ))),
        None => Ok(()),
    }
}

struct Run<'a, A> {
    definition: &'a Definition<A>,
    agent: Arc<A>,
    /// The parameters, if they are valid and so worth recording.
    given: Option<Given>,
    cx: &'a Context,
}

impl<A: Agent> Run<'_, A> {
    fn warn_of_names(&self) -> &Self {
        for name in self
            .cx
            .parameters()
            .keys()
            .filter(|name| !name.starts_with("trace_"))
        {
            match A::SPECS
                .iter()
                .find(|spec| spec.name == name || spec.formerly == Some(name))
            {
                None => self.cx.warn(format!(
                    "{name} is no parameter of this agent, and is ignored"
                )),
                Some(spec) if spec.name != name => self
                    .cx
                    .warn(format!("the parameter {name} is now called {}", spec.name)),
                Some(spec) if spec.deprecated => {
                    self.cx.warn(format!("the parameter {name} is deprecated"))
                }
                Some(_) => {}
            }
        }
        self
    }

    fn check_host(&self) -> Result {
        guarded(|| self.agent.check_host(self.cx)).map_err(|error| {
            if error.is_final {
                error
            } else {
                error.or_reaching(Reach::Host)
            }
        })
    }

    fn validate(&self) -> Result {
        if self.cx.variable("OCF_CHECK_LEVEL") == Some("0") {
            Ok(())
        } else {
            self.check_host()
        }
    }

    /// The first observation of an action.
    fn look(&self) -> Result<State> {
        match self.observe(self.cx) {
            Err(error) if !record::exists(self.cx) && self.is_explained_by_host(&error) => {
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
        let is_answer = |error: &Error| !error.is_final && !error.is_timeout;
        // Without the author's word for it, there must be a place where the service would have left a trace.
        let paths = parameters::identifying_paths::<A>(&self.cx.parameters(), self.cx.instance());
        let can_be_checked = failure.reach == Reach::Host || !paths.is_empty();
        is_answer(failure)
            && can_be_checked
            && self.check_host().is_err_and(|lack| is_answer(&lack))
    }

    fn observe(&self, cx: &Context) -> Result<State> {
        if !cx.stop_follows() {
            return guarded(|| self.agent.observe(cx));
        }
        // A hung service may hang the observer, and must be stopped all the same.
        let agent = Arc::clone(&self.agent);
        let brief = cx
            .within((cx.remaining() / 4).clamp(Duration::from_millis(100), Duration::from_secs(5)));
        let patience = brief.remaining() + Duration::from_millis(100);
        let (send, receive) = mpsc::channel();
        std::thread::Builder::new().spawn(move || send.send(guarded(|| agent.observe(&brief))))?;
        receive
            .recv_timeout(patience)
            .unwrap_or_else(|_| Err(Error::timeout("observation hangs")))
    }

    fn remember(&self) -> Result {
        self.given
            .as_ref()
            .map_or(Ok(()), |given| record::save(self.cx, given))
    }

    fn tell(&self, hook: impl Fn(&Keeper<A>) -> Effect<A>) -> Result {
        self.definition.keeper().map_or(Ok(()), |keeper| {
            guarded(|| hook(keeper)(&self.agent, self.cx))
        })
    }

    fn publish_score(&self, state: &State) {
        if let Some(roles) = &self.definition.roles {
            let outcome = guarded(|| (roles.score)(&self.agent, self.cx, state))
                .and_then(|score| score::publish(self.cx, score, self.definition.score_refresh));
            outcome.unwrap_or_else(|error| {
                self.cx
                    .warn(format!("the promotion score was not set: {error}"))
            });
        }
    }

    /// A replicated service's part in a notification.
    fn keep_up(&self) -> Result {
        let Some(keeper) = self.definition.keeper() else {
            return Ok(());
        };
        // One that hangs must not hold up the failover for long.
        let observed = self.observe(&self.cx.within(NOTIFY_PATIENCE));
        if !matches!(Seen::of(&observed), Seen::Running | Seen::Promoted) {
            return Ok(());
        }
        score::publish(
            self.cx,
            (keeper.notified)(&self.agent, self.cx, &observed?)?,
            self.definition.score_refresh,
        )
    }

    fn monitor(&self) -> Result<Reply> {
        let observed = self
            .look()
            .map(|state| self.unless_restart_is_overdue(state));
        let seen = Seen::of(&observed);
        // After a probe that says "not installed", Pacemaker takes the resource for stopped.
        let state = observed.map_err(|error| {
            if self.cx.is_probe() {
                Error::attempt(error)
            } else {
                error
            }
        })?;
        if seen != Seen::Stopped && self.cx.is_probe() && !record::exists(self.cx) {
            self.remember().unwrap_or_else(|error| self.cx.warn(error));
        }
        if matches!(seen, Seen::Running | Seen::Promoted) {
            if self.cx.is_recurring() {
                let upkeep = guarded(|| {
                    self.agent
                        .maintain(&self.cx.within(self.cx.remaining() / 2))
                });
                upkeep.unwrap_or_else(|error| self.cx.warn(format!("upkeep failed: {error}")));
            }
            self.publish_score(&state);
        }
        let keeper = self
            .definition
            .keeper()
            .filter(|_| state == State::Running && self.cx.is_recurring());
        let state = keeper
            .and_then(|keeper| (keeper.doubt)(self.cx))
            .map_or(state, State::Degraded);
        let code = match state {
            State::Stopped => Code::NotRunning,
            State::Running => Code::Success,
            State::Promoted => Code::Promoted,
            State::Degraded(_) => Code::Degraded,
            State::DegradedPromoted(_) => Code::DegradedPromoted,
            State::Failed(_) => Code::Failed,
            State::FailedPromoted(_) => Code::FailedPromoted,
        };
        state
            .reason()
            .filter(|_| seen == Seen::Failed)
            .inspect(|reason| self.cx.log_failure(reason));
        Ok(Reply::of(code, state.reason()))
    }

    fn unless_restart_is_overdue(&self, state: State) -> State {
        let is_sound = matches!(Seen::of(&Ok(state.clone())), Seen::Running | Seen::Promoted);
        if !is_sound || !self.cx.is_recurring() {
            return state;
        }
        match restart::overdue::<A>(self.cx) {
            Some(reason) if state.is_promoted() => State::FailedPromoted(reason),
            Some(reason) => State::Failed(reason),
            None => state,
        }
    }

    fn change(&self, request: Request) -> Result<Reply> {
        let observed = self.look();
        let steps = match life_cycle::plan(request, Seen::of(&observed)) {
            Plan::Do(steps) => steps,
            Plan::Fail => return Err(not_active(observed)),
            Plan::NotRunning => {
                return Ok(Reply::of(
                    Code::NotRunning,
                    Some("the resource is not running"),
                ));
            }
        };
        let mut state = observed.unwrap_or(State::Stopped);
        for (index, &step) in steps.iter().enumerate() {
            // An earlier step must leave time for the later.
            let cx = if index + 1 < steps.len() {
                self.cx.within(self.cx.remaining() / 2)
            } else {
                self.cx.clone()
            };
            match self.perform(step, &cx) {
                Ok(reached) => state = reached,
                Err(error) if step == Step::TryDemote => {
                    self.cx.warn(format!("stopping without a demote: {error}"))
                }
                Err(error) => return Err(error),
            }
        }
        if request == Request::Stop {
            record::remove(self.cx);
            restart::forget(self.cx);
            self.tell(|keeper| keeper.stopped)
                .unwrap_or_else(|error| self.cx.warn(error));
            if self.definition.roles.is_some() {
                score::clear(self.cx).unwrap_or_else(|error| {
                    self.cx
                        .warn(format!("the promotion score was not deleted: {error}"))
                });
            }
        } else if !self.cx.stop_follows() {
            if steps.is_empty() {
                self.remember()?;
            }
            self.publish_score(&state);
            // A lost score may be the cause of this demote. Only the DC's copy of the CIB would show that.
            if matches!(request, Request::Demote { .. }) {
                score::restore_lost(self.cx).unwrap_or_else(|error| {
                    self.cx
                        .warn(format!("lost promotion scores were not restored: {error}"))
                });
            }
        } else if state == State::Stopped {
            self.tell(|keeper| keeper.stopped)
                .unwrap_or_else(|error| self.cx.warn(error));
        } else if self.definition.keeper().is_some() {
            restart::expect::<A>(self.cx).unwrap_or_else(|error| self.cx.warn(error));
        }
        Ok(Reply::success())
    }

    fn perform(&self, step: Step, cx: &Context) -> Result<State> {
        let roles = || {
            self.definition.roles.as_ref().ok_or_else(|| {
                Error::attempt("the resource is promoted, but the agent has no roles")
            })
        };
        let effect = match step {
            Step::Start => {
                self.check_host()?;
                self.tell(|keeper| keeper.starting)?;
                self.remember().map(|()| A::start as Effect<A>)?
            }
            Step::Stop => A::stop,
            Step::Promote => roles()?.promote,
            Step::Demote | Step::TryDemote => roles()?.demote,
        };
        match guarded(|| effect(&self.agent, cx)) {
            // The service may have gone by itself in the meantime.
            Err(error) if step == Step::Stop && Seen::of(&self.observe(cx)) == Seen::Stopped => {
                cx.warn(format!("stopped, although: {error}"));
                Ok(State::Stopped)
            }
            Err(error) => Err(error),
            Ok(()) => self.confirm(step, cx),
        }
    }

    fn confirm(&self, step: Step, cx: &Context) -> Result<State> {
        let fair_time = FAIR_TIME.min(cx.remaining() / 2);
        let mut last: Option<Result<State>> = None;
        let mut was_active = step != Step::Start && step != Step::Demote;
        let waited = cx.wait_until("", || {
            let had_time = cx.remaining() >= fair_time;
            let observed = self.observe(cx);
            let seen = Seen::of(&observed);
            let has_died = was_active && seen == Seen::Stopped;
            was_active = seen == Seen::Failed && step == Step::Start;
            let is_done = step.is_done(seen, cx.stop_follows());
            let is_hopeless =
                !is_done && (has_died || observed.as_ref().is_err_and(|error| error.is_final));
            // One that the deadline has cut short must not hide the cause that an earlier one found.
            let was_cut_short = !had_time || cx.remaining().is_zero();
            if is_done || is_hopeless || !was_cut_short || last.is_none() {
                last = Some(observed);
            }
            if is_hopeless {
                Err(Error::attempt(""))
            } else {
                Ok(is_done)
            }
        });
        let goal = match step {
            Step::Start => "start",
            Step::Stop => "stop",
            Step::Promote => "promote",
            Step::Demote | Step::TryDemote => "demote",
        };
        match (waited, last.unwrap_or(Ok(State::Stopped))) {
            (Ok(()), state) => state,
            (Err(_), Err(error)) if error.is_final => Err(error),
            (Err(_), last) => {
                Err(not_active(last)).explain(format_args!("{goal} did not take effect"))
            }
        }
    }

    fn extra(&self, action: &str) -> Result {
        let Some((_, handler)) = self
            .definition
            .extras
            .iter()
            .find(|(name, _)| *name == action)
        else {
            return Ok(());
        };
        let handle = || guarded(|| handler(&self.agent, self.cx));
        match action {
            "migrate_from" => self
                .check_host()
                .and_then(|()| self.remember())
                .and_then(|()| handle())
                .and_then(|()| self.confirm(Step::Start, self.cx))
                .map(drop),
            "reload" | "reload-agent" | "migrate_to" => {
                let observed = self.look();
                let step = match Seen::of(&observed) {
                    Seen::Running => Step::Start,
                    Seen::Promoted => Step::Promote,
                    _ => return Err(not_active(observed)),
                };
                handle()?;
                if action == "migrate_to" {
                    Ok(())
                } else {
                    self.remember()
                        .and_then(|()| self.confirm(step, self.cx))
                        .map(drop)
                }
            }
            _ => handle(),
        }
    }
}

/// An observation that is not the one wanted, as an error.
fn not_active(observed: Result<State>) -> Error {
    match observed {
        Err(error) => error,
        Ok(State::Stopped) => Error::attempt("the resource is not running"),
        Ok(State::Failed(reason) | State::FailedPromoted(reason)) => Error::attempt(reason),
        Ok(state) if state.is_promoted() => Error::attempt("the resource is promoted"),
        Ok(_) => Error::attempt("the resource is running"),
    }
}
