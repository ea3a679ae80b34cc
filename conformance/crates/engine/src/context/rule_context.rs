//! What one rule works with: what is known of the agent, and a supply of fresh cases.

use std::fmt::Display;
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ocfkit_driver::{ResourceKind, Transcript};
use ocfkit_ocf::{Action, CloneMode, State};

use super::agent_info::AgentInfo;
use super::case::Case;
use super::check_context::CheckContext;
use super::options::CheckOptions;
use super::run_mode::{OuterVariations, RunMode};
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
    pub(super) mode: RunMode,
    /// The failures of more basic rules, for a rule that explores.
    basic_failures: &'a [Failure],
    /// What has passed on trial, and so need not be repeated.
    settled: Option<&'a OuterVariations>,
    /// How many calls of [`Self::in_parallel`] have yet to return.
    open_parallel_calls: AtomicUsize,
    outer_variations: Mutex<OuterVariations>,
    pub(super) transcripts: Mutex<Vec<Transcript>>,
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
    pub(super) outer_variations: OuterVariations,
}

impl<T> RuleRun<T> {
    pub fn call_count(&self) -> usize {
        let own_calls =
            |transcript: &Transcript| transcript.calls().count() - transcript.inherited_calls;
        self.transcripts.iter().map(own_calls).sum()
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
            mode: RunMode::Exact,
            basic_failures: &[],
            settled: None,
            open_parallel_calls: AtomicUsize::new(0),
            outer_variations: Mutex::default(),
            transcripts: Mutex::default(),
            attempts: Mutex::default(),
            remark: Mutex::default(),
        }
    }

    /// A new context for the same rule, with nothing recorded yet.
    pub(crate) fn with_mode(&self, mode: RunMode) -> Self {
        Self {
            mode,
            basic_failures: self.basic_failures,
            ..Self::new(self.check, self.earlier)
        }
    }

    /// Does the work in a context that knows these failures of more basic rules.
    pub(crate) fn knowing<T>(
        &self,
        basic_failures: &[Failure],
        work: impl FnOnce(&RuleContext) -> T,
    ) -> T {
        let context = RuleContext {
            basic_failures,
            ..self.with_mode(self.mode)
        };
        self.absorb(context.run(work))
    }

    pub(super) fn skipping(mut self, settled: &'a OuterVariations) -> Self {
        self.settled = Some(settled);
        self
    }

    pub(crate) fn run<T>(&self, rule: impl FnOnce(&RuleContext) -> T) -> RuleRun<T> {
        let result = rule(self);
        RuleRun {
            result,
            transcripts: std::mem::take(&mut lock(&self.transcripts)),
            attempts: std::mem::take(&mut lock(&self.attempts)),
            remark: lock(&self.remark).take(),
            outer_variations: std::mem::take(&mut lock(&self.outer_variations)),
        }
    }

    /// Takes over what was recorded in another context, and returns its result.
    pub(super) fn absorb<T>(&self, run: RuleRun<T>) -> T {
        self.keep_transcripts(run.transcripts);
        lock(&self.attempts).extend(run.attempts);
        if let Some(remark) = run.remark {
            self.remark(remark);
        }
        run.result
    }

    pub(super) fn keep_transcripts(&self, transcripts: Vec<Transcript>) {
        lock(&self.transcripts).extend(transcripts);
    }

    /// Says how the agent behaves, where the standard leaves room. The report shows it if the rule
    /// passes.
    pub fn remark(&self, text: String) {
        *lock(&self.remark) = Some(text);
    }

    /// Whether a more basic rule has reported the very same.
    pub fn is_reported_already(&self, failure: &Failure) -> bool {
        self.basic_failures
            .iter()
            .any(|other| failure.repeats(other))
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

/// Trying variations. The name of each becomes part of a failure's id.
impl RuleContext<'_> {
    /// Judges each variation in a thread of its own.
    #[track_caller]
    pub fn for_each<T: Send + Display>(
        &self,
        variations: impl IntoIterator<Item = T>,
        judge: impl Fn(T) -> RuleResult + Sync,
    ) -> RuleResult {
        let place = Location::caller();
        let is_outermost = self.open_parallel_calls.load(Ordering::Relaxed) == 0;
        let results = self.in_parallel(variations, |variation| {
            let name = variation.to_string();
            if !is_outermost {
                return self.variation(name, judge(variation));
            }
            let key = (place, name.clone());
            let is_settled = self.settled.is_some_and(|settled| settled.has_passed(&key));
            let result = if is_settled { Ok(()) } else { judge(variation) };
            lock(&self.outer_variations).note(key, result.is_ok());
            self.variation(name, result)
        })?;
        combine(results)
    }

    /// Judges a case in each healthy state, one after the other.
    pub fn in_every_state(&self, judge: impl Fn(&mut Case, State) -> RuleResult) -> RuleResult {
        let mut states = vec![State::Stopped];
        states.extend(self.first_life_cycle.active_states());
        let mut results = Vec::new();
        for state in states {
            let result = self
                .case(state)
                .and_then(|mut case| judge(&mut case, state));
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

    /// Does two jobs at once.
    pub(crate) fn side_by_side<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> RuleResult<(A, B)> {
        Ok(self.check.workers.join(first, second)?)
    }

    /// Does the work for each item in a thread of its own, and keeps the order.
    pub fn in_parallel<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> RuleResult<Vec<R>> {
        self.open_parallel_calls.fetch_add(1, Ordering::Relaxed);
        let results = self.check.workers.map(items, work);
        self.open_parallel_calls.fetch_sub(1, Ordering::Relaxed);
        Ok(results?)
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
        if !self.check.resource_kind()?.has_processes() {
            return NotPassed::inapplicable("the resource has no lasting process");
        }
        Ok(())
    }

    pub fn need_kernel_state(&self) -> RuleResult {
        if self.check.resource_kind()? != ResourceKind::KernelState {
            return NotPassed::inapplicable("the resource is no address, route, mount or the like");
        }
        Ok(())
    }

    pub fn can_crash(&self) -> RuleResult<bool> {
        self.need_crash().worked()
    }

    /// Whether start leaves processes that end by themselves, and none that last.
    ///
    /// Whether the next call still meets those would depend on the host's load, so an experiment
    /// waits for them. No case may be open in this thread.
    pub fn leaves_only_helpers(&self) -> RuleResult<bool> {
        let start = self.first_life_cycle.first_call(&Action::Start);
        let leaves_processes = start.is_some_and(|call| !call.live_processes.is_empty());
        Ok(leaves_processes && !self.has_processes()?)
    }
}
