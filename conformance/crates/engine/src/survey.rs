//! A first pass through the life cycle, which learns how the agent must be run and whether it can be.

use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_driver::{Call, Fixture, Session, SessionOptions, Step, Transcript, confirmed};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_ocf::{Action, CloneMode, Code, Op, State};
use ocfkit_sandbox::Tracing;
use ocfkit_source::text::list;

use crate::failure::{NotPassed, RuleResult};
use crate::named::Named;
use crate::paths::{self, PathInput};

/// The longest wait for a call that should simply work, unless the user chooses another.
const PATIENCE: Duration = Duration::from_secs(60);
/// The same for a call that meets a fault, and may well use all of its time.
const FAULT_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Survey {
    pub mode: CloneMode,
    pub transcript: Transcript,
    /// Why nothing that needs a started resource can be checked.
    pub obstacle: Option<Unjudged>,
    /// Whether start succeeded, and monitor and the user's command came to agree.
    pub runs: bool,
    pub promotes: bool,
    /// Whether the resource is active after the set-up, so that each case must stop it first.
    pub found_active: bool,
    pub paths: Vec<PathInput>,
    pub traced: bool,
    pub notes: Vec<String>,
    pub hanging: Vec<Action>,
    /// The longest wait for a call after a fault.
    pub fault_patience: Duration,
    /// Whether a call was late, or nearly so, in all the time that it may take.
    was_slow: bool,
}

impl Survey {
    pub fn take(rig: &Fixture, named: &Named) -> Result<Self> {
        let natural = CloneMode::natural(&rig.metadata, rig.settings.plain);
        let first = Self::confirm(rig, named, natural)?;
        let is_refusal = |call: &&Call| {
            matches!(call.action, Action::Start | Action::Promote) && call.gave(Code::CONFIGURED)
        };
        let Some(refusal) = first
            .calls()
            .find(is_refusal)
            .filter(|_| !rig.settings.plain)
        else {
            return Ok(first);
        };
        let mut second = Self::confirm(
            rig,
            named,
            if natural == CloneMode::Plain {
                CloneMode::Clone
            } else {
                CloneMode::Plain
            },
        )?;
        let [other, usual] = [second.mode, natural]
            .map(|it| ["a plain resource", "a clone", "a promotable clone"][it as usize]);
        let action = &refusal.action;
        let code = Code::CONFIGURED;
        second.notes.push(format!(
            "checked as {other}, because as {usual} {action} gave {code}"
        ));
        Ok(if second.obstacle.is_none() {
            second
        } else {
            first
        })
    }

    fn confirm(rig: &Fixture, named: &Named, mode: CloneMode) -> Result<Self> {
        let mut attempts = 0;
        let mut survey = confirmed(
            || Self::attempt(rig, mode).inspect(|_| attempts += 1),
            |survey| survey.was_slow,
        )?;
        survey.paths = named.within_budget(survey.paths, |input| &input.name);
        let note =
            "a call was slow at first and not when it was tried again, so this host may be busy";
        survey
            .notes
            .extend((attempts > 1 && !survey.was_slow).then(|| note.into()));
        Ok(survey)
    }

    fn attempt(rig: &Fixture, mode: CloneMode) -> Result<Self> {
        let mut session = Session::open(
            rig,
            SessionOptions {
                hanging: &[],
                ..Self {
                    mode,
                    ..Self::default()
                }
                .terms()
            },
        )?;
        let paths = paths::find(rig, &mut session.machine)?;
        let traced = session.machine.sandbox.traced();
        let mut survey = Self {
            mode,
            paths,
            traced,
            ..Self::default()
        };
        let walked = survey.walk(rig, &mut session);
        survey.transcript = std::mem::take(&mut session.transcript);
        survey.hanging = survey
            .calls()
            .filter(|call| call.timed_out())
            .map(|call| call.action.clone())
            .collect();
        let excuse = match walked {
            Err(error)
                if survey.hanging.is_empty()
                    && survey.calls().all(|it| it.beyond_stand_ins().is_none()) =>
            {
                return Err(error);
            }
            walked => walked.err().map(Unjudged::from),
        };
        let is_cut_short = excuse
            .as_ref()
            .is_some_and(|it| matches!(it.hindrance, UnjudgedCause::Time | UnjudgedCause::Checker));
        let was_slow = survey.calls().any(Call::was_slow);
        let slowest = survey.calls().map(|call| call.outcome.elapsed).max();
        match excuse {
            Some(excuse) if is_cut_short && survey.runs => survey.notes.push(excuse.reason),
            excuse => survey.obstacle = excuse.or(survey.obstacle),
        }
        // A start that is slow at best must still have room.
        let room = (4 * slowest.unwrap_or_default()).clamp(FAULT_PATIENCE, PATIENCE);
        let fault_patience = rig.settings.max_wait.unwrap_or(room);
        Ok(Self {
            was_slow: was_slow && !is_cut_short,
            fault_patience,
            ..survey
        })
    }

    fn walk(&mut self, rig: &Fixture, session: &mut Session) -> Result<()> {
        let hint = match rig.metadata.missing(&rig.settings.parameters) {
            unset if !unset.is_empty() => format!("; it requires -o for {}", list(unset)),
            _ if !rig.facts().many_users => {
                "; without root it cannot switch to another user, in case it tries to".into()
            }
            _ => String::new(),
        };
        let gave = |call: &Call| {
            let reason = format!(
                "the resource cannot be started: {} gave {}{hint}",
                call.label,
                call.result()
            );
            Some(UnjudgedCause::Subject.because(reason))
        };
        let probe = session.call(Step::Probe)?;
        if probe.code().is_none() {
            self.obstacle = gave(&probe);
            return Ok(());
        } else if probe.reports().is_some_and(|state| state != State::Stopped) {
            ensure!(
                rig.facts().confined,
                "the probe finds the resource running on this host; stop it first, or use the sandbox"
            );
            session.call(Op::Stop)?;
            self.found_active = session.call(Step::Probe)?.reports() == Some(State::Stopped);
            self.notes.extend(
                self.found_active
                    .then(|| "the resource was found active, so each case stops it first".into()),
            );
        }
        let start = session.call(Op::Start)?;
        self.obstacle = if start.succeeded() {
            None
        } else {
            gave(&start)
        };
        self.runs = start.succeeded()
            && session.comes_to(State::Running)?
            && session.eventually(|it| it.serves_if(true))?;
        if !self.runs {
            return Ok(());
        } else if self.mode == CloneMode::Promotable {
            self.promotes =
                session.call(Op::Promote)?.succeeded() && session.comes_to(State::Promoted)?;
            session.call(Step::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        session.call(Op::Stop).map(drop)
    }

    /// How a case is run.
    pub fn terms(&self) -> SessionOptions<'_> {
        let mode = self.mode;
        let hanging = &self.hanging;
        SessionOptions {
            mode,
            hanging,
            tracing: Tracing::Commands,
            patience: Some(PATIENCE),
            ..SessionOptions::default()
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.transcript.calls().map(|(_, call)| call)
    }

    pub fn call(&self, action: &Action) -> Option<&Call> {
        self.calls().find(|call| call.action == *action)
    }

    pub fn need_start(&self) -> RuleResult {
        let unjudged = |obstacle: &Unjudged| {
            NotPassed::Unjudged(obstacle.hindrance.because("the resource cannot be started"))
        };
        self.obstacle
            .as_ref()
            .map_or(Ok(()), |obstacle| Err(unjudged(obstacle)))
    }

    pub fn need_running(&self) -> RuleResult {
        self.need_start()?;
        if self.runs {
            Ok(())
        } else {
            NotPassed::blocked(&Action::Start, "start does not leave the resource running")
        }
    }

    /// The healthy states other than stopped that the resource can be brought to.
    pub fn active_states(&self) -> Vec<State> {
        [State::Running]
            .into_iter()
            .chain(self.promotes.then_some(State::Promoted))
            .collect()
    }
}
