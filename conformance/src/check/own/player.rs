//! Plays one test on a fresh machine.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::expectation::Miss;
use super::{Deed, Expectation, Test, TestStep};
use crate::check::campaign::Planner;
use crate::check::failure::{Halt, Judged};
use crate::check::findings::unfailed;
use crate::check::lab::Bench;
use crate::check::recheck::Recheck;
use crate::document::Place;
use crate::driver::{Description, Mode, Move, Nature, Rig, Session, Terms, discover_nature};
use crate::finding::{Finding, Hindrance, OWN_TEST, Unjudged};
use crate::ocf::{self, Fault};
use crate::sandbox::{Exec, Tracing};
use crate::text::{count, quote, shorten, suggestion};

pub struct Player<'a> {
    rig: &'a Rig,
    /// For tests that need a survey.
    recheck: Option<Recheck<'a>>,
    nature: OnceLock<Judged<Nature>>,
    pub calls: AtomicUsize,
}

impl<'a> Player<'a> {
    pub fn new(rig: &'a Rig, description: &'a Description, bench: Option<&'a Bench<'a>>, planner: &'a Planner) -> Self {
        let recheck = bench.map(|bench| Recheck { bench, description, planner });
        Self { rig, recheck, nature: OnceLock::new(), calls: 0.into() }
    }

    pub fn play(&self, test: &Test) -> Finding {
        let (mut session, mut ended) = (None, OWN_TEST.pass_with(count(test.steps.len(), "step")));
        for (index, step) in test.steps.iter().enumerate() {
            let at = |text: &str| format!("step {} ({}:{}): {text}", index + 1, step.place.file, step.place.line);
            ended = match self.take(test, step, &mut session) {
                Ok(None) => continue,
                Err(Halt::Remark(remark)) => {
                    ended.message += &format!("; {remark}");
                    continue;
                }
                Err(Halt::Inapplicable(reason)) => {
                    OWN_TEST.unjudged(Hindrance::Settings.because(at(&format!("its rule does not apply: {reason}"))))
                }
                Ok(Some(failure)) => {
                    let Finding { message, expected, seen, consequence, calls, place, .. } = failure;
                    let repeat = self.rig.settings.origin.as_ref().map(|it| it.check_command());
                    let repeat = repeat.map(|command| format!("{command} --test {}", quote(&test.name)));
                    let place = place.or(Some(step.place.clone()));
                    Finding { expected, seen, consequence, calls, place, repeat, ..OWN_TEST.fail(at(&message)) }
                }
                Err(Halt::Blocked(_, reason)) => OWN_TEST.unjudged(Hindrance::Subject.because(at(&reason))),
                Err(halt) => {
                    let finding = unfailed(&OWN_TEST, &halt);
                    Finding { message: at(&finding.message), ..finding }
                }
            };
            break;
        }
        self.calls.fetch_add(session.map_or(0, |it| it.transcript.calls().count()), Ordering::Relaxed);
        let message = format!("{}: {}", test.name, ended.message);
        Finding { key: test.name.clone(), message, authority: None, ..ended.about([&test.name]) }
    }

    fn recheck(&self) -> &Recheck<'a> {
        self.recheck.as_ref().expect("the engine takes a survey for tests that need one")
    }

    /// Returns how the step failed, if it did. The machine boots with the first step that needs one.
    fn take(&self, test: &Test, step: &TestStep, booted: &mut Option<Session<'a>>) -> Judged<Option<Finding>> {
        let disturbance = match &step.deed {
            Deed::Rule { id, after } => {
                return self.recheck().find(
                    id,
                    after.as_deref(),
                    booted.as_ref().map(|it| &it.transcript),
                    &self.calls,
                );
            }
            Deed::Disturb(id) => Some(self.recheck().disturbance(id)?),
            _ => None,
        };
        let is_unprepared = disturbance.as_ref().is_some_and(|it| it.is_unprepared);
        let session = match booted {
            Some(_) if is_unprepared => return Err(mistake("the set-up can be left out only by the first step")),
            Some(session) => session,
            None => booted.insert(self.boot(test, is_unprepared)?),
        };
        match &step.deed {
            Deed::Call(made, expected) => return self.call(session, made, expected),
            Deed::Run(command, expected) => {
                let limit = expected.within.or(self.rig.settings.max_wait);
                let outcome =
                    session.change_world(command, |it| Exec { timeout: limit.unwrap_or(it.timeout), ..it })?;
                let miss = expected.miss_of_command(&outcome, session)?;
                return Ok(self.failure(session, &format!("`{}`", shorten(command.trim(), 80)), miss, None));
            }
            Deed::Change(moves) => moves.iter().try_for_each(|made| self.change(session, made))?,
            Deed::Mock(mock) => session.mock(mock)?,
            Deed::Disturb(_) | Deed::Rule { .. } => {
                disturbance.iter().flat_map(|it| it.opening()).try_for_each(|made| session.make(made).map(drop))?;
                session.idle_sabotage = None;
            }
        }
        Ok(None)
    }

    fn boot(&self, test: &Test, is_unprepared: bool) -> Judged<Session<'a>> {
        let rig = self.rig;
        let has_roles = test.moves().any(Move::needs_roles) && !rig.settings.plain;
        let mode = if has_roles { Mode::Promotable } else { Mode::natural(&rig.metadata, rig.settings.plain) };
        let terms = Terms { mode, keeps_all_output: true, ..Terms::default() };
        let crashes = test.moves().any(|made| matches!(made, Move::Fault(Fault::Crash | Fault::Reboot)));
        let discover = || self.nature.get_or_init(|| Ok(discover_nature(rig, terms)?)).clone();
        let nature = (crashes && rig.settings.crash.is_none()).then(discover).transpose()?;
        let tracing = if test.needs_survey() { Tracing::Commands } else { Tracing::Off };
        Ok(Session::open(rig, Terms { nature, tracing, is_unprepared, ..terms })?)
    }

    fn change(&self, session: &mut Session, made: &Move) -> Judged {
        if let Move::Set(name, _) | Move::Unset(name) = made
            && !self.rig.metadata.actions.is_empty()
            && self.rig.metadata.parameter(name).is_none()
            && !ocf::is_reserved_parameter(name)
        {
            let hint = suggestion(name, self.rig.metadata.parameters.iter().map(|it| it.name.as_str()));
            return Err(mistake(&format!("the agent has no parameter {name:?}{hint}")));
        }
        Ok(session.make(made).map(drop)?)
    }

    fn call(&self, session: &mut Session, made: &Move, expected: &Expectation) -> Judged<Option<Finding>> {
        session.give_up_after = expected.within;
        let answered = session.call(made.clone()).map_err(Halt::from);
        session.give_up_after = None;
        let last = || session.transcript.calls().next_back().map(|(_, call)| call.clone());
        let call = match answered {
            Err(Halt::Unjudged(Unjudged { hindrance: Hindrance::Time, .. }))
                if let Some(call) = last().filter(|call| expected.within == Some(call.timeout)) =>
            {
                call
            }
            answered => answered?,
        };
        if let Some(sabotage) = session.idle_sabotage.take() {
            return Err(mistake(&format!("{} never ran `{}`, so nothing went wrong", call.action, sabotage.command())));
        }
        let miss = expected.miss_of_call(&call, session)?;
        Ok(self.failure(session, &call.label, miss, self.rig.place_of(&call)))
    }

    fn failure(&self, session: &Session, what: &str, miss: Miss, place: Option<Place>) -> Option<Finding> {
        let [expected, seen] = miss?;
        let calls = session.transcript.steps(session.transcript.entries.len(), &self.rig.settings.secrets());
        let message = format!("{what} did not go as the test says");
        Some(Finding { message, expected: Some(expected), seen: Some(seen), calls, place, ..Finding::default() })
    }
}

fn mistake(reason: &str) -> Halt {
    Halt::Unjudged(Hindrance::Settings.because(reason))
}
