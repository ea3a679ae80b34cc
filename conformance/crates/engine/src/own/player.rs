//! Plays one test on a fresh machine.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_driver::{
    Fixture, MetadataCall, ResourceKind, Session, SessionOptions, Step, discover_nature,
};
use ocfkit_findings::{Finding, OWN_TEST, Outcome, Unjudged, UnjudgedCause};
use ocfkit_ocf::{CloneMode, Fault};
use ocfkit_sandbox::{Exec, Tracing};
use ocfkit_source::document::SourceLocation;
use ocfkit_source::text::{count, quote, shorten, suggestion};

use super::expectation::Miss;
use super::{Expectation, Test, TestAction, slips};
use crate::campaign::Planner;
use crate::failure::{NotPassed, RuleResult};
use crate::lab::CheckContext;
use crate::recheck::Recheck;

pub struct Player<'a> {
    rig: &'a Fixture,
    /// For tests that need a survey.
    recheck: Option<Recheck<'a>>,
    nature: OnceLock<RuleResult<ResourceKind>>,
    counts_lines: bool,
    pub calls: AtomicUsize,
}

/// One pass through a test.
struct Pass<'a> {
    follows_lines: bool,
    /// The machine boots with the first step that needs one.
    session: Option<Session<'a>>,
    /// The steps that have added a mock, each with the mock's number.
    mocks: Vec<(usize, usize)>,
}

impl<'a> Player<'a> {
    pub fn new(
        rig: &'a Fixture,
        description: &'a MetadataCall,
        bench: Option<&'a CheckContext<'a>>,
        planner: &'a Planner,
        counts_lines: bool,
    ) -> Self {
        let recheck = bench.map(|bench| Recheck {
            bench,
            description,
            planner,
        });
        Self {
            rig,
            recheck,
            nature: OnceLock::new(),
            counts_lines,
            calls: 0.into(),
        }
    }

    /// The agent as written decides the result. A second pass, with markers, only adds the lines.
    pub fn play(&self, test: &Test) -> Finding {
        let mut ended = self.pass(test, false);
        let wants_lines =
            ended.outcome == Outcome::Fail || (ended.outcome == Outcome::Pass && self.counts_lines);
        if wants_lines && self.rig.script().is_some() {
            let marked = self.pass(test, true);
            if (&marked.message, &marked.seen) == (&ended.message, &ended.seen) {
                ended.place = marked.place;
                ended
                    .calls
                    .iter_mut()
                    .zip(marked.calls)
                    .for_each(|(call, twin)| call.line = twin.line);
            }
        }
        let message = format!("{}: {}", test.name, ended.message);
        Finding {
            key: test.name.clone(),
            message,
            authority: None,
            ..ended.about([&test.name])
        }
    }

    fn pass(&self, test: &Test, follows_lines: bool) -> Finding {
        let mut pass = Pass {
            follows_lines,
            session: None,
            mocks: Vec::new(),
        };
        let ended = self.take_all(test, &mut pass);
        if let Some(session) = pass.session.filter(|_| !follows_lines) {
            self.calls
                .fetch_add(session.transcript.calls().count(), Ordering::Relaxed);
        }
        ended
    }

    fn take_all(&self, test: &Test, pass: &mut Pass<'a>) -> Finding {
        let at = |index: usize, text: &str| {
            let SourceLocation { file, line, .. } = &test.steps[index].place;
            format!("step {} ({file}:{line}): {text}", index + 1)
        };
        let mut passed = OWN_TEST.pass_with(count(test.steps.len(), "step"));
        for index in 0..test.steps.len() {
            let why = match self.take(test, index, pass) {
                Ok(None) => continue,
                Err(NotPassed::Remark(remark)) => {
                    passed.message += &format!("; {remark}");
                    continue;
                }
                Ok(Some(failure)) => {
                    return self.failed(test, index, at(index, &failure.message), failure);
                }
                Err(NotPassed::Failed(failure)) => UnjudgedCause::Subject.because(failure.message),
                Err(NotPassed::Blocked(_, reason)) => UnjudgedCause::Subject.because(reason),
                Err(NotPassed::Inapplicable(reason)) => {
                    UnjudgedCause::Settings.because(format!("its rule does not apply: {reason}"))
                }
                Err(NotPassed::LeftOut(reason)) => UnjudgedCause::Settings.because(reason),
                Err(NotPassed::Unjudged(why)) => why,
            };
            return OWN_TEST.unjudged(why.hindrance.because(at(index, &why.reason)));
        }
        let was_asked = |number: usize| {
            pass.session
                .as_ref()
                .is_some_and(|it| it.machine.was_mock_asked(number))
        };
        if let Some((index, _)) = pass.mocks.iter().find(|(_, number)| !was_asked(*number)) {
            return OWN_TEST.unjudged(
                UnjudgedCause::Settings.because(at(*index, "nothing ever asked this mock")),
            );
        } else if !slips::can_fail(test) {
            return OWN_TEST.unjudged(
                UnjudgedCause::Settings.because("it cannot fail, since no step demands anything"),
            );
        }
        passed
    }

    fn failed(&self, test: &Test, index: usize, message: String, failure: Finding) -> Finding {
        let Finding {
            expected,
            seen,
            consequence,
            calls,
            place,
            ..
        } = failure;
        let repeat = self
            .rig
            .settings
            .origin
            .as_ref()
            .map(|it| it.check_command());
        let repeat = repeat.map(|command| format!("{command} --test {}", quote(&test.name)));
        let place = place.or(Some(test.steps[index].place.clone()));
        // A test that now fails at another step has a new failure.
        let site = Some(format!("step {}", index + 1));
        Finding {
            site,
            expected,
            seen,
            consequence,
            calls,
            place,
            repeat,
            ..OWN_TEST.fail(message)
        }
    }

    fn recheck(&self) -> &Recheck<'a> {
        self.recheck
            .as_ref()
            .expect("the engine takes a survey for tests that need one")
    }

    /// Returns how the step failed, if it did.
    fn take(&self, test: &Test, index: usize, pass: &mut Pass<'a>) -> RuleResult<Option<Finding>> {
        let step = &test.steps[index];
        if let Some(slip) = slips::in_step(step, self.rig) {
            return Err(mistake(&slip));
        }
        let disturbance = match &step.deed {
            // It finds its lines by itself.
            TestAction::Rule { .. } if pass.follows_lines => return Ok(None),
            TestAction::Rule { id, after } => {
                let own = pass.session.as_ref().map(|session| &session.transcript);
                return self.recheck().find(id, after.as_deref(), own, &self.calls);
            }
            TestAction::Disturb(id) => Some(self.recheck().disturbance(id)?),
            _ => None,
        };
        let is_unprepared = disturbance.as_ref().is_some_and(|it| it.is_unprepared);
        let session = match &mut pass.session {
            Some(_) if is_unprepared => {
                return Err(mistake("the set-up can be left out only by the first step"));
            }
            Some(session) => session,
            unbooted => unbooted.insert(self.boot(test, is_unprepared, pass.follows_lines)?),
        };
        match &step.deed {
            TestAction::Call(made, expected) => return self.call(session, made, expected),
            TestAction::Run(command, expected) => {
                let limit = expected.within.or(self.rig.settings.max_wait);
                let outcome = session.change_world(command, |it| Exec {
                    timeout: limit.unwrap_or(it.timeout),
                    ..it
                })?;
                let miss = expected.miss_of_command(&outcome, session)?;
                return Ok(self.failure(
                    session,
                    &format!("`{}`", shorten(command.trim(), 80)),
                    miss,
                    None,
                ));
            }
            TestAction::Change(moves) => moves
                .iter()
                .try_for_each(|made| self.change(session, made))?,
            TestAction::Mock(mock) => pass.mocks.push((index, session.mock(mock)?)),
            TestAction::Disturb(_) | TestAction::Rule { .. } => {
                disturbance
                    .iter()
                    .flat_map(|it| it.opening())
                    .try_for_each(|made| session.make(made).map(drop))?;
                session.idle_sabotage = None;
            }
        }
        Ok(None)
    }

    fn boot(
        &self,
        test: &Test,
        is_unprepared: bool,
        follows_lines: bool,
    ) -> RuleResult<Session<'a>> {
        let rig = self.rig;
        let has_roles = test.moves().any(Step::needs_roles) && !rig.settings.plain;
        let mode = if has_roles {
            CloneMode::Promotable
        } else {
            CloneMode::natural(&rig.metadata, rig.settings.plain)
        };
        let terms = SessionOptions {
            mode,
            keeps_all_output: true,
            ..SessionOptions::default()
        };
        let crashes = test
            .moves()
            .any(|made| matches!(made, Step::Fault(Fault::Crash | Fault::Reboot)));
        let discover = || {
            self.nature
                .get_or_init(|| Ok(discover_nature(rig, terms)?))
                .clone()
        };
        let nature = (crashes && rig.settings.crash.is_none())
            .then(discover)
            .transpose()?;
        Ok(Session::open(
            rig,
            SessionOptions {
                nature,
                tracing: Tracing::Commands,
                is_unprepared,
                follows_lines,
                ..terms
            },
        )?)
    }

    fn change(&self, session: &mut Session, made: &Step) -> RuleResult {
        if let Step::Set(name, _) | Step::Unset(name) = made
            && !self.rig.metadata.actions.is_empty()
            && self.rig.metadata.parameter(name).is_none()
            && !ocfkit_ocf::is_reserved_parameter(name)
        {
            let hint = suggestion(
                name,
                self.rig
                    .metadata
                    .parameters
                    .iter()
                    .map(|it| it.name.as_str()),
            );
            return Err(mistake(&format!(
                "the agent has no parameter {name:?}{hint}"
            )));
        }
        Ok(session.make(made).map(drop)?)
    }

    fn call(
        &self,
        session: &mut Session,
        made: &Step,
        expected: &Expectation,
    ) -> RuleResult<Option<Finding>> {
        session.give_up_after = expected.within;
        let answered = session.call(made.clone()).map_err(NotPassed::from);
        session.give_up_after = None;
        let last = || {
            session
                .transcript
                .calls()
                .next_back()
                .map(|(_, call)| call.clone())
        };
        let call = match answered {
            Err(NotPassed::Unjudged(Unjudged {
                hindrance: UnjudgedCause::Time,
                ..
            })) if let Some(call) = last().filter(|call| expected.within == Some(call.timeout)) => {
                call
            }
            answered => answered?,
        };
        if let Some(sabotage) = session.idle_sabotage.take() {
            return Err(mistake(&format!(
                "{} never ran `{}`, so nothing went wrong",
                call.action,
                sabotage.command()
            )));
        }
        let miss = expected.miss_of_call(&call, session)?;
        if let Some(slip) = slips::in_call(&call, expected, self.rig).filter(|_| miss.is_none()) {
            return Err(mistake(&slip));
        }
        Ok(self.failure(session, &call.label, miss, self.rig.place_of(&call)))
    }

    fn failure(
        &self,
        session: &Session,
        what: &str,
        miss: Miss,
        place: Option<SourceLocation>,
    ) -> Option<Finding> {
        let [expected, seen] = miss?;
        let calls = session.transcript.steps(
            session.transcript.entries.len(),
            &self.rig.settings.secrets(),
        );
        let message = format!("{what} did not go as the test says");
        Some(Finding {
            message,
            expected: Some(expected),
            seen: Some(seen),
            calls,
            place,
            ..Finding::default()
        })
    }
}

fn mistake(reason: &str) -> NotPassed {
    NotPassed::Unjudged(UnjudgedCause::Settings.because(reason))
}
