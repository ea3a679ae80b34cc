//! Plays one test in a fresh sandbox.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ocfkit_driver::{
    Call, Fixture, ResourceKind, Session, SessionOptions, Step, detect_resource_kind,
};
use ocfkit_findings::{Finding, OWN_TEST, Outcome, Unjudged, UnjudgedCause};
use ocfkit_ocf::{CloneMode, Fault};
use ocfkit_sandbox::Tracing;
use ocfkit_source::document::SourceLocation;
use ocfkit_source::text::{count, quote, shorten};

use super::expectation::{Expectation, Mismatch};
use super::mistakes;
use super::model::{Test, TestAction};
use super::recheck::{Recheck, StepResult};
use crate::outcome::{NotPassed, RuleResult};

/// What all the tests of one check share.
pub struct TestPlayer<'a> {
    fixture: &'a Fixture,
    /// It is there if any test needs a first life cycle.
    recheck: Option<Recheck<'a>>,
    resource_kind: OnceLock<RuleResult<ResourceKind>>,
    counts_coverage: bool,
    call_count: AtomicUsize,
}

impl<'a> TestPlayer<'a> {
    pub fn new(fixture: &'a Fixture, recheck: Option<Recheck<'a>>, counts_coverage: bool) -> Self {
        Self {
            fixture,
            recheck,
            resource_kind: OnceLock::new(),
            counts_coverage,
            call_count: AtomicUsize::new(0),
        }
    }

    pub fn call_count(&self) -> usize {
        self.call_count.load(Ordering::Relaxed)
    }

    /// The agent as written decides the result. A second pass, with markers, only adds the lines.
    pub fn play(&self, test: &Test) -> Finding {
        let mut finding = TestPass::new(self, test).run();
        let wants_lines = finding.outcome == Outcome::Fail
            || (finding.outcome == Outcome::Pass && self.counts_coverage);
        if wants_lines && self.fixture.script().is_some() {
            let mut second_pass = TestPass::new(self, test);
            second_pass.follows_lines = true;
            take_lines(&mut finding, second_pass.run());
        }
        finding.key = test.name.clone();
        finding.message = format!("{}: {}", test.name, finding.message);
        finding.authority = None;
        finding.with_id_parts([&test.name])
    }

    fn recheck(&self) -> &Recheck<'a> {
        self.recheck
            .as_ref()
            .expect("a check takes a first life cycle for tests that need one")
    }
}

fn take_lines(finding: &mut Finding, marked: Finding) {
    if marked.message != finding.message || marked.seen != finding.seen {
        return;
    }
    finding.location = marked.location;
    for (call, marked_call) in finding.calls.iter_mut().zip(marked.calls) {
        call.line = marked_call.line;
    }
}

struct AddedMock {
    step_index: usize,
    /// Its number in the session.
    number: usize,
}

/// One pass through a test.
struct TestPass<'a> {
    player: &'a TestPlayer<'a>,
    test: &'a Test,
    follows_lines: bool,
    /// It is opened by the first step that needs a sandbox.
    session: Option<Session<'a>>,
    mocks: Vec<AddedMock>,
}

impl<'a> TestPass<'a> {
    fn new(player: &'a TestPlayer<'a>, test: &'a Test) -> Self {
        Self {
            player,
            test,
            follows_lines: false,
            session: None,
            mocks: Vec::new(),
        }
    }

    fn run(mut self) -> Finding {
        let finding = self.take_all_steps();
        if let Some(session) = &self.session
            && !self.follows_lines
        {
            let calls = session.transcript.calls().count();
            self.player.call_count.fetch_add(calls, Ordering::Relaxed);
        }
        finding
    }

    fn take_all_steps(&mut self) -> Finding {
        let step_count = self.test.steps.len();
        let mut passed = OWN_TEST.pass_with(count(step_count, "step"));
        for index in 0..step_count {
            match self.take_step(index) {
                Ok(StepResult::Passed) => {}
                Ok(StepResult::PassedWithRemark(remark)) => {
                    passed.message += &format!("; {remark}")
                }
                Ok(StepResult::Failed(finding)) => return self.failed_at(index, *finding),
                Err(not_passed) => return self.unjudged_at(index, why_unjudged(not_passed)),
            }
        }
        if let Some(mock) = self.unasked_mock() {
            let why = UnjudgedCause::Settings.because("nothing ever asked this mock");
            return self.unjudged_at(mock.step_index, why);
        }
        if !self.test.can_fail() {
            let why =
                UnjudgedCause::Settings.because("it cannot fail, since no step demands anything");
            return OWN_TEST.unjudged(why);
        }
        passed
    }

    fn unasked_mock(&self) -> Option<&AddedMock> {
        let machine = &self.session.as_ref()?.machine;
        self.mocks
            .iter()
            .find(|mock| !machine.was_mock_called(mock.number))
    }

    fn name_step(&self, index: usize, text: &str) -> String {
        let SourceLocation { file, line, .. } = &self.test.steps[index].location;
        format!("step {} ({file}:{line}): {text}", index + 1)
    }

    fn unjudged_at(&self, index: usize, mut why: Unjudged) -> Finding {
        why.reason = self.name_step(index, &why.reason);
        OWN_TEST.unjudged(why)
    }

    fn failed_at(&self, index: usize, cause: Finding) -> Finding {
        let origin = self.player.fixture.settings.origin.as_ref();
        let repeat_command = origin.map(|origin| {
            format!(
                "{} --test {}",
                origin.check_command(),
                quote(&self.test.name)
            )
        });
        let step_location = self.test.steps[index].location.clone();
        Finding {
            // A test that fails at another step than before has a new failure.
            site: Some(format!("step {}", index + 1)),
            expected: cause.expected,
            seen: cause.seen,
            consequence: cause.consequence,
            calls: cause.calls,
            location: Some(cause.location.unwrap_or(step_location)),
            repeat_command,
            ..OWN_TEST.fail(self.name_step(index, &cause.message))
        }
    }

    fn take_step(&mut self, index: usize) -> RuleResult<StepResult> {
        let player = self.player;
        let fixture = player.fixture;
        let step = &self.test.steps[index];
        mistakes::refuse_unknown_placeholders(step, fixture)?;
        match &step.action {
            TestAction::Call(call, expectation) => {
                return call_agent(fixture, self.session()?, call, expectation);
            }
            TestAction::Run(command, expectation) => {
                return run_command(fixture, self.session()?, command, expectation);
            }
            // A rule finds its lines by itself.
            TestAction::Rule { .. } if self.follows_lines => {}
            TestAction::Rule { id, after } => {
                let own_calls = self.session.as_ref().map(|session| &session.transcript);
                return player.recheck().find_failure(
                    id,
                    after.as_deref(),
                    own_calls,
                    &player.call_count,
                );
            }
            TestAction::Change(changes) => {
                let session = self.session()?;
                for change in changes {
                    mistakes::refuse_unknown_parameter(change, fixture)?;
                    session.run_step(change)?;
                }
            }
            TestAction::Mock(mock) => {
                let number = self.session()?.add_mock(mock)?;
                self.mocks.push(AddedMock {
                    step_index: index,
                    number,
                });
            }
            TestAction::Disturb(name) => self.disturb(name)?,
        }
        Ok(StepResult::Passed)
    }

    fn disturb(&mut self, name: &str) -> RuleResult {
        let disturbance = self.player.recheck().find_disturbance(name)?;
        if disturbance.skips_setup {
            if self.session.is_some() {
                return Err(NotPassed::bad_settings(
                    "the set-up can be left out only by the first step",
                ));
            }
            let options = SessionOptions {
                skips_setup: true,
                ..self.session_options()?
            };
            self.session = Some(Session::open(self.player.fixture, options)?);
        }
        let session = self.session()?;
        for step in disturbance.opening_steps() {
            session.run_step(step)?;
        }
        session.untriggered_sabotage = None;
        Ok(())
    }

    fn session(&mut self) -> RuleResult<&mut Session<'a>> {
        let session = match self.session.take() {
            Some(session) => session,
            None => Session::open(self.player.fixture, self.session_options()?)?,
        };
        Ok(self.session.insert(session))
    }

    fn session_options(&self) -> RuleResult<SessionOptions<'a>> {
        let fixture = self.player.fixture;
        let plain = fixture.settings.plain;
        let mode = if !plain && self.test.driver_steps().any(Step::needs_roles) {
            CloneMode::Promotable
        } else {
            CloneMode::from_metadata(&fixture.metadata, plain)
        };
        let mut options = SessionOptions {
            mode,
            keeps_all_output: true,
            ..SessionOptions::default()
        };
        let crashes = self
            .test
            .driver_steps()
            .any(|step| matches!(step, Step::Fault(Fault::Crash | Fault::Reboot)));
        if crashes && fixture.settings.crash.is_none() {
            let discover = || Ok(detect_resource_kind(fixture, options)?);
            let kind = self.player.resource_kind.get_or_init(discover).clone()?;
            options.resource_kind = Some(kind);
        }
        if self.test.needs_tracing() {
            options.tracing = Tracing::Commands;
        }
        options.follows_lines = self.follows_lines;
        Ok(options)
    }
}

fn why_unjudged(not_passed: NotPassed) -> Unjudged {
    match not_passed {
        NotPassed::Failed(failures) => UnjudgedCause::Subject.because(&failures.gravest().message),
        NotPassed::Blocked { reason, .. } => UnjudgedCause::Subject.because(reason),
        NotPassed::Inapplicable(reason) => {
            UnjudgedCause::Settings.because(format!("its rule does not apply: {reason}"))
        }
        NotPassed::LeftOut(reason) => UnjudgedCause::Settings.because(reason),
        NotPassed::Unjudged(why) => why,
    }
}

fn call_agent(
    fixture: &Fixture,
    session: &mut Session,
    step: &Step,
    expectation: &Expectation,
) -> RuleResult<StepResult> {
    let call = call_within(session, step, expectation.within)?;
    if let Some(sabotage) = session.untriggered_sabotage.take() {
        let reason = format!(
            "{} never ran `{}`, so nothing went wrong",
            call.action,
            sabotage.command()
        );
        return Err(NotPassed::bad_settings(reason));
    }
    let Some(mismatch) = expectation.check_call(&call, session)? else {
        mistakes::refuse_unknown_action(&call, expectation, fixture)?;
        return Ok(StepResult::Passed);
    };
    let mut finding = report_mismatch(session, &call.label, mismatch);
    finding.location = fixture.locate_call(&call);
    Ok(StepResult::Failed(finding))
}

/// A call that misses the test's own limit has a result. One that misses ocfkit's is unjudged.
fn call_within(session: &mut Session, step: &Step, limit: Option<Duration>) -> RuleResult<Call> {
    session.give_up_after = limit;
    let result = session.call(step.clone()).map_err(NotPassed::from);
    session.give_up_after = None;
    if result
        .as_ref()
        .is_err_and(|error| error.is_unjudged_for(UnjudgedCause::Time))
        && let Some((_, call)) = session.transcript.calls().next_back()
        && limit == Some(call.timeout)
    {
        return Ok(call.clone());
    }
    result
}

fn run_command(
    fixture: &Fixture,
    session: &mut Session,
    command: &str,
    expectation: &Expectation,
) -> RuleResult<StepResult> {
    let limit = expectation.within.or(fixture.settings.max_wait);
    let outcome = session.run_foreign_command(command, |mut exec| {
        exec.timeout = limit.unwrap_or(exec.timeout);
        exec
    })?;
    let Some(mismatch) = expectation.check_command(&outcome, session)? else {
        return Ok(StepResult::Passed);
    };
    let what = format!("`{}`", shorten(command.trim(), 80));
    Ok(StepResult::Failed(report_mismatch(
        session, &what, mismatch,
    )))
}

fn report_mismatch(session: &Session, what: &str, mismatch: Mismatch) -> Box<Finding> {
    let transcript = &session.transcript;
    Box::new(Finding {
        message: format!("{what} did not go as the test says"),
        expected: Some(mismatch.expected),
        seen: Some(mismatch.seen),
        calls: transcript.reported_steps(transcript.entries.len(), &session.secrets()),
        ..Finding::default()
    })
}
