//! What one rule works with: what is known of the agent, and a supply of fresh cases.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ocfkit_driver::{ResourceKind, Session, SessionOptions, Transcript};
use ocfkit_ocf::{Action, CloneMode, State};
use ocfkit_sandbox::Tracing;

use super::agent_info::AgentInfo;
use super::case::Case;
use super::check_context::CheckContext;
use super::options::CheckOptions;
use crate::first_life_cycle::FirstLifeCycle;
use crate::outcome::{
    AttemptResult, Attempts, Failure, NotPassed, RuleResult, RuleResultExt, combine,
};
use crate::paths::PathParameter;

pub struct RuleContext<'a> {
    pub agent: AgentInfo<'a>,
    pub first_life_cycle: &'a FirstLifeCycle,
    pub options: &'a CheckOptions,
    /// The transcripts of the first life cycle and of the rules that are done.
    pub earlier: &'a [&'a Transcript],
    pub(super) check: &'a CheckContext<'a>,
    /// Whether a script runs with line markers, on which no verdict may rest.
    follows_lines: bool,
    transcripts: Mutex<Vec<Transcript>>,
    attempts: Mutex<Attempts>,
    remark: Mutex<Option<String>>,
}

/// What one rule did and found.
pub struct RuleRun<T = RuleResult> {
    pub result: T,
    /// One for each of its cases.
    pub transcripts: Vec<Transcript>,
    pub attempts: Attempts,
    /// What it has to say if it passes.
    pub remark: Option<String>,
}

impl<T> RuleRun<T> {
    pub fn call_count(&self) -> usize {
        self.transcripts.iter().flat_map(Transcript::calls).count()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> RuleContext<'a> {
    pub(crate) fn new(check: &'a CheckContext<'a>, earlier: &'a [&'a Transcript]) -> Self {
        Self {
            agent: AgentInfo::new(check.fixture),
            first_life_cycle: check.first_life_cycle,
            options: check.options,
            earlier,
            check,
            follows_lines: false,
            transcripts: Mutex::default(),
            attempts: Mutex::default(),
            remark: Mutex::default(),
        }
    }

    pub(crate) fn following_lines(mut self) -> Self {
        self.follows_lines = true;
        self
    }

    pub(crate) fn run<T>(self, rule: impl FnOnce(&RuleContext) -> T) -> RuleRun<T> {
        let result = rule(&self);
        RuleRun {
            result,
            transcripts: std::mem::take(&mut lock(&self.transcripts)),
            attempts: std::mem::take(&mut lock(&self.attempts)),
            remark: lock(&self.remark).take(),
        }
    }

    /// Says how the agent behaves, where the standard leaves room. The report shows it if the rule
    /// passes.
    pub fn remark(&self, text: String) {
        *lock(&self.remark) = Some(text);
    }

    /// Whether a more basic rule has reported the very same.
    pub fn is_reported_already(&self, failure: &Failure) -> bool {
        let mut reported = self.check.basic_failures.get().into_iter().flatten();
        reported.any(|other| failure.repeats(other))
    }

    /// The parameter that names this path.
    pub fn parameter_naming(&self, path: &str) -> Option<&PathParameter> {
        self.first_life_cycle
            .paths
            .iter()
            .find(|parameter| self.agent.expand(&parameter.path) == path)
    }

    /// Whether Pacemaker would send it notifications.
    pub fn is_notified(&self) -> bool {
        self.first_life_cycle.mode != CloneMode::Plain
            && self.agent.metadata.advertises(&Action::Notify)
    }
}

/// Opening cases. A rule has one open at a time in each of its threads.
impl RuleContext<'_> {
    /// A fresh sandbox, with the resource in the given state.
    pub fn case(&self, state: State) -> RuleResult<Case<'_>> {
        self.traced_case(state, Tracing::Commands)
    }

    /// The same, for calls that may use all their time. The wait for those is shorter.
    pub fn case_with_short_waits(&self, state: State) -> RuleResult<Case<'_>> {
        let mut case = self.case(state)?;
        case.shorten_waits();
        Ok(case)
    }

    pub fn traced_case(&self, state: State, tracing: Tracing) -> RuleResult<Case<'_>> {
        if state.is_promoted() {
            self.need_roles()?;
        }
        if state.is_failed() {
            self.need_crash()?;
        }
        let mut case = self.open(SessionOptions {
            tracing,
            ..self.check.session_options()
        })?;
        case.reach(state)?;
        Ok(case)
    }

    /// A case on a node that has not had the user's set-up.
    pub(crate) fn case_without_setup(&self) -> RuleResult<Case<'_>> {
        self.open(SessionOptions {
            skips_setup: true,
            ..self.check.session_options()
        })
    }

    fn open<'s>(&'s self, mut options: SessionOptions<'s>) -> RuleResult<Case<'s>> {
        options.follows_lines = self.follows_lines;
        let session = Session::open(self.check.fixture, options)?;
        Ok(Case::new(session, self.first_life_cycle, &self.transcripts))
    }
}

/// Trying variations. The name of each becomes part of a failure's id.
impl RuleContext<'_> {
    /// Judges each variation in a thread of its own.
    pub fn for_each<T: Send + Display>(
        &self,
        variations: impl IntoIterator<Item = T>,
        judge: impl Fn(T) -> RuleResult + Sync,
    ) -> RuleResult {
        let results = self.in_parallel(variations, |variation| {
            let name = variation.to_string();
            self.variation(name, judge(variation))
        })?;
        combine(results)
    }

    /// Takes one case through every healthy state, and judges it in each. After a failure it takes
    /// a fresh one.
    pub fn in_every_state(&self, judge: impl Fn(&mut Case, State) -> RuleResult) -> RuleResult {
        let mut states = vec![State::Stopped];
        states.extend(self.first_life_cycle.active_states());
        let mut results = Vec::new();
        let mut case = self.case(State::Stopped)?;
        for state in states {
            if results.last().is_some_and(RuleResult::is_err) {
                drop(case);
                case = self.case(State::Stopped)?;
            }
            let result = case.reach(state).and_then(|()| judge(&mut case, state));
            let can_go_on = matches!(result, Ok(()) | Err(NotPassed::Failed(_)));
            results.push(self.variation(state, result));
            if !can_go_on {
                break;
            }
        }
        combine(results)
    }

    /// Takes the result of one variation.
    pub fn variation(&self, name: impl Display, result: RuleResult) -> RuleResult {
        self.note_attempt(&name, AttemptResult::from(&result));
        result.map_failures(|failure| failure.in_variation(&name))
    }

    /// Notes that a variation was tried, so that its failure in a baseline can count as fixed.
    pub fn note_attempt(&self, name: impl Display, result: AttemptResult) {
        lock(&self.attempts).note(name.to_string(), result);
    }

    /// Does the work for each item in a thread of its own, and keeps the order.
    pub fn in_parallel<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> RuleResult<Vec<R>> {
        Ok(self.check.workers.map(items, work)?)
    }
}

/// Prerequisites. With `?`, each ends the rule in the right way if the agent or the host lacks
/// something.
impl RuleContext<'_> {
    pub fn need_roles(&self) -> RuleResult {
        if self.first_life_cycle.mode == CloneMode::Promotable {
            Ok(())
        } else if self.agent.metadata.has_roles() {
            NotPassed::inapplicable("it is checked as a resource without roles")
        } else {
            NotPassed::inapplicable("it has no roles")
        }
    }

    pub fn need_action(&self, action: &Action) -> RuleResult {
        if !self.agent.metadata.advertises(action) {
            return NotPassed::inapplicable(format!("it does not advertise {action}"));
        }
        Ok(())
    }

    pub fn need_sandbox(&self) -> RuleResult {
        if !self.agent.is_sandboxed() {
            return NotPassed::left_out("it is not safe outside the sandbox");
        }
        Ok(())
    }

    pub fn need_tracing(&self) -> RuleResult {
        if !self.first_life_cycle.can_trace {
            return NotPassed::left_out(
                "this kernel does not let ocfkit follow an action's commands",
            );
        }
        Ok(())
    }

    /// A way to make the service die.
    pub(crate) fn need_crash(&self) -> RuleResult {
        if self.agent.has_crash_command() || self.check.resource_kind()? != ResourceKind::Unknown {
            return Ok(());
        }
        NotPassed::left_out(
            "the resource has nothing on the host whose loss it notices; --crash COMMAND says how to break it",
        )
    }

    pub fn need_processes(&self) -> RuleResult {
        if self.check.resource_kind()? != ResourceKind::Processes {
            return NotPassed::inapplicable("the resource has no lasting process");
        }
        Ok(())
    }

    pub fn can_crash(&self) -> RuleResult<bool> {
        self.need_crash().worked()
    }

    pub fn has_processes(&self) -> RuleResult<bool> {
        self.need_processes().worked()
    }
}
