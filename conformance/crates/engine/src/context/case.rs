//! One resource in a fresh sandbox, with the demands that a rule can make of its agent.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, PoisonError};

use ocfkit_driver::{Call, Session, Step, Transcript};
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, Code, Fault, Op, State};

use super::check_context::CheckContext;
use crate::outcome::{Expected, Failure, NotPassed, RuleResult};

/// A [`Session`], whose methods it has too. Of these, `call` calls the agent and demands nothing.
///
/// Methods named `expect_*` fail the rule if the agent does not do as it must. Methods named
/// `arrange*` are for calls that the rule relies on and does not judge: if those go wrong, the rule
/// is blocked.
pub struct Case<'a> {
    session: Session<'a>,
    /// Whether the `--serves` command is asked. If it never succeeds, one rule says so, and the others
    /// go by monitor.
    pub asks_if_it_serves: bool,
    check: &'a CheckContext<'a>,
    /// Gets the transcript when the case ends.
    finished: &'a Mutex<Vec<Transcript>>,
}

impl<'a> Deref for Case<'a> {
    type Target = Session<'a>;

    fn deref(&self) -> &Self::Target {
        &self.session
    }
}

impl DerefMut for Case<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.session
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if self.options.is_trial {
            self.session.leave_for_reuse();
        }
        let transcript = std::mem::take(&mut self.session.transcript);
        if self.session.options.follows_lines {
            self.check.known_lines().learn_from(&transcript);
        }
        let mut finished = self.finished.lock().unwrap_or_else(PoisonError::into_inner);
        finished.push(transcript);
    }
}

impl<'a> Case<'a> {
    pub(super) fn new(
        session: Session<'a>,
        check: &'a CheckContext<'a>,
        finished: &'a Mutex<Vec<Transcript>>,
    ) -> Self {
        Self {
            session,
            asks_if_it_serves: check.first_life_cycle.serves,
            check,
            finished,
        }
    }

    /// Takes the resource up to a state. Whatever goes wrong on the way is another rule's to
    /// report.
    pub fn reach(&mut self, wanted: State) -> RuleResult {
        if self.transcript.entries.is_empty() && self.check.first_life_cycle.is_active_after_setup {
            self.arrange(Op::Stop)?;
        }
        if wanted != State::Stopped && self.instance.state == State::Stopped {
            self.arrange_usual(Op::Start)?;
        }
        if wanted.is_promoted() && !self.instance.state.is_promoted() {
            if !self.check.first_life_cycle.promotes {
                return NotPassed::blocked(&Action::Promote, "the resource cannot be promoted");
            }
            self.arrange_usual(Op::Promote)?;
        }
        if wanted.is_failed() {
            self.inject_fault(Fault::Crash)?;
        }
        Ok(())
    }

    /// On trial, it saves the monitor after an operation that the first life cycle has seen to work.
    fn arrange_usual(&mut self, op: Op) -> RuleResult {
        let is_as_before = self.instance.is_ordinary
            && self.instance.parameters == self.check.fixture.settings.parameters;
        if !self.options.is_trial
            || !is_as_before
            || !self.check.first_life_cycle.reliable_ops.contains(&op)
        {
            return self.arrange(op);
        }
        self.transcript.skipped_calls = true;
        if self.call(op)?.succeeded() {
            return Ok(());
        }
        NotPassed::blocked(op.action(), format!("{op} fails"))
    }

    /// Runs start, stop, promote or demote, and waits until monitor finds that it has worked.
    pub fn arrange(&mut self, op: Op) -> RuleResult {
        if self.call(op)?.succeeded() && self.wait_for_state(op.state_after())? {
            return Ok(());
        }
        NotPassed::blocked(
            op.action(),
            format!("{op} does not leave the resource {}", op.state_after()),
        )
    }

    /// Like [`Self::expect_shutdown`], for a rule that does not judge it.
    pub fn arrange_shutdown(&mut self) -> RuleResult<Call> {
        let reason = format!("a {} resource cannot be stopped", self.instance.state);
        match self.expect_shutdown() {
            Err(NotPassed::Failed(_)) => NotPassed::blocked(&Action::Stop, reason),
            other => other,
        }
    }

    /// Calls may now use all their time, so the wait for them is shorter.
    pub fn shorten_waits(&mut self) {
        self.options.max_wait = Some(self.check.first_life_cycle.max_wait_after_fault);
    }

    /// A call that may as well never answer. It gives `None` if ocfkit stopped waiting.
    pub fn try_call(&mut self, step: impl Into<Step>) -> RuleResult<Option<Call>> {
        match self.call(step).map_err(NotPassed::from) {
            Ok(call) => Ok(Some(call)),
            Err(error) if error.is_unjudged_for(UnjudgedCause::Time) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Takes the steps in turn, whatever the agent answers.
    pub fn take_steps(&mut self, steps: &[Step]) -> RuleResult {
        for step in steps {
            self.run_step(step)?;
        }
        Ok(())
    }

    pub fn inject_fault(&mut self, fault: Fault) -> RuleResult {
        self.shorten_waits();
        self.take_steps(&[fault.into()])
    }

    pub fn set_parameter(&mut self, name: &str, value: &str) -> RuleResult {
        self.take_steps(&[Step::Set {
            name: name.into(),
            value: value.into(),
        }])
    }

    pub fn unset_parameter(&mut self, name: &str) -> RuleResult {
        self.take_steps(&[Step::Unset(name.into())])
    }

    /// A failure that all the calls so far lead to.
    pub fn failure(
        &self,
        message: impl Into<String>,
        expected: impl Into<Expected>,
        seen: impl Into<String>,
    ) -> Failure {
        Failure::new(&self.transcript, message, expected, seen)
    }

    /// The failure of a call that gave the wrong result.
    pub fn wrong_result(&self, call: &Call, expected: impl Into<Expected>) -> Failure {
        Failure::wrong_result(&self.transcript, call, expected)
    }

    /// Makes a call, which must give 0.
    pub fn expect_success(&mut self, step: impl Into<Step>) -> RuleResult<Call> {
        let call = self.call(step)?;
        if !call.succeeded() {
            return Err(self.wrong_result(&call, Code::SUCCESS).into());
        }
        Ok(call)
    }

    /// Makes a probe or a monitor, which must report the state.
    pub fn expect_report(&mut self, step: impl Into<Step>, wanted: State) -> RuleResult<Call> {
        let call = self.call(step)?;
        if call.reported_state() != Some(wanted) {
            return Err(self.wrong_result(&call, wanted.code()).into());
        }
        Ok(call)
    }

    /// Right after a call, monitor and the `--serves` command must find the resource in the state.
    pub fn expect_state_after(&mut self, call: &Call, wanted: State) -> RuleResult {
        let monitor = self.call(Action::Monitor)?;
        if monitor.timed_out() {
            return Err(self.wrong_result(&monitor, wanted.code()).into());
        }
        let opening = format!(
            "{} on a {} resource gave {}",
            call.label,
            call.state,
            call.result()
        );
        if monitor.reported_state() != Some(wanted) {
            let message = match monitor.reported_state() {
                Some(found) => format!("{opening}, but monitor then found it {found}"),
                None => format!("{opening}, but monitor then gave {}", monitor.result()),
            };
            let cause = format!(
                "{} {} then {}",
                call.action,
                call.state,
                monitor.brief_result()
            );
            let failure = self
                .failure(
                    message,
                    Expected::MonitorGives(wanted.code()),
                    monitor.result(),
                )
                .blaming(call)
                .with_cause(cause)
                .with_consequence(format!("{}, which is wrong", call.consequence()));
            return Err(failure.into());
        }

        let should_serve = wanted != State::Stopped;
        if !self.asks_if_it_serves || self.serving_matches(should_serve)? {
            return Ok(());
        }
        let expected = if should_serve { "succeeds" } else { "fails" };
        let seen = if should_serve { "fails" } else { "succeeds" };
        let message = format!("{opening} and monitor agrees, but the --serves command {seen}");
        let mut failure = self
            .failure(
                message,
                format!("the command {expected}"),
                format!("it {seen}"),
            )
            .blaming(call)
            .with_cause(format!("{} serves", call.action))
            .with_consequence(call.consequence());
        failure.shows_in_run = false;
        Err(failure.into())
    }

    /// Runs start, stop, promote or demote, which must succeed and have had its effect by then.
    pub fn expect_transition(&mut self, op: Op) -> RuleResult<Call> {
        let call = self.expect_success(op)?;
        self.expect_state_after(&call, op.state_after())?;
        Ok(call)
    }

    /// Demotes a promoted resource as Pacemaker does before a stop, whatever that gives.
    pub fn demote_for_stop(&mut self) -> RuleResult {
        if self.instance.state.is_promoted() {
            self.call(Step::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        Ok(())
    }

    /// Stops the resource the way Pacemaker would, whatever state it is in.
    pub fn expect_shutdown(&mut self) -> RuleResult<Call> {
        self.demote_for_stop()?;
        self.expect_transition(Op::Stop)
    }

    /// Start, promote, demote and stop must each work.
    pub fn expect_whole_life_cycle(&mut self) -> RuleResult {
        self.expect_report(Step::Probe, State::Stopped)?;
        self.expect_transition(Op::Start)?;
        self.expect_report(Step::Probe, State::Running)?;
        if self.check.first_life_cycle.promotes {
            self.expect_transition(Op::Promote)?;
            self.expect_transition(Op::Demote)?;
        }
        self.expect_transition(Op::Stop)?;
        Ok(())
    }
}
