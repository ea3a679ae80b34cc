//! A first pass through the life cycle, which learns how the agent must be run and whether it can
//! be.

use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_driver::{Call, Fixture, Session, SessionOptions, Step, Transcript, retry_if_late};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_ocf::{Action, CloneMode, Code, Op, State};
use ocfkit_sandbox::{HostObject, Tracing, interruption};
use ocfkit_source::text::list;

use crate::context::KnownIds;
use crate::outcome::{NotPassed, RuleResult};
use crate::paths::{PathParameter, find_path_parameters};

/// The longest wait for a call that should simply work, unless the user chooses another.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The same for a call that meets a fault, and may well use all of its time.
const MAX_WAIT_AFTER_FAULT: Duration = Duration::from_secs(20);
/// How much longer than any call of the first life cycle one on trial may have nothing to do.
const TRIAL_PATIENCE: Duration = Duration::from_secs(3);
/// Another value may make a sound start wait: the kernel tests a new IPv6 address for a random time,
/// and with its announcement that takes up to four seconds.
const MIN_VAIN_START: Duration = Duration::from_secs(5);
const NOTABLE_WAIT: Duration = Duration::from_millis(400);

/// The ways in which a trial may differ from an exact run.
#[derive(Clone, Copy, Default)]
pub struct Shortcuts {
    /// A script runs with line markers, which saves a second pass for coverage.
    pub follows_lines: bool,
    pub skips_time: bool,
}

/// What one life cycle has shown of an agent.
#[derive(Default)]
pub struct FirstLifeCycle {
    pub mode: CloneMode,
    /// Whether that is the mode that the metadata and the user's options suggest.
    pub(crate) has_usual_mode: bool,
    pub transcript: Transcript,
    /// Why nothing that needs a started resource can be checked.
    pub obstacle: Option<Unjudged>,
    /// Whether start succeeded, and monitor came to agree.
    pub starts: bool,
    /// Whether the user's command agreed too, if there is one.
    pub serves: bool,
    pub promotes: bool,
    /// If so, each case must stop the resource first.
    pub(crate) is_active_after_setup: bool,
    pub paths: Vec<PathParameter>,
    pub(crate) can_trace: bool,
    /// Those that are of use, and do not change the agent's answers.
    pub(crate) shortcuts: Shortcuts,
    /// Whether the set-up brings up a link, with which no time is skipped.
    pub(crate) has_network: bool,
    pub(crate) notes: Vec<String>,
    /// The operations after which the first monitor agreed, and did nothing but look.
    pub(crate) reliable_ops: Vec<Op>,
    /// The actions that never returned.
    pub(crate) hanging: Vec<Action>,
    pub(crate) max_wait_after_fault: Duration,
    /// Whether a call was late, or nearly so, in all the time that it may take.
    was_slow: bool,
}

impl FirstLifeCycle {
    /// If the agent refuses the usual mode, it gets a second chance in another.
    pub(crate) fn take(fixture: &Fixture, known_ids: &KnownIds) -> Result<Self> {
        let usual_mode = CloneMode::from_metadata(&fixture.metadata, fixture.settings.plain);
        let mut first = Self::take_in_mode(fixture, known_ids, usual_mode)?;
        first.has_usual_mode = true;
        let refused = match first.refused_action() {
            Some(action) if !fixture.settings.plain => action,
            _ => return Ok(first),
        };
        let other_mode = if usual_mode == CloneMode::Plain {
            CloneMode::Clone
        } else {
            CloneMode::Plain
        };
        let mut second = Self::take_in_mode(fixture, known_ids, other_mode)?;
        if second.obstacle.is_some() {
            return Ok(first);
        }
        second.notes.push(format!(
            "checked as {}, because as {} {refused} gave {}",
            describe(other_mode),
            describe(usual_mode),
            Code::CONFIGURED
        ));
        Ok(second)
    }

    fn refused_action(&self) -> Option<&Action> {
        let refusal = self.calls().find(|call| {
            matches!(call.action, Action::Start | Action::Promote) && call.gave(Code::CONFIGURED)
        })?;
        Some(&refusal.action)
    }

    /// A slow call may be the host's fault, so it is tried again.
    fn take_in_mode(fixture: &Fixture, known_ids: &KnownIds, mode: CloneMode) -> Result<Self> {
        let mut attempts = 0;
        let attempt = || {
            let options = SessionOptions {
                tracing: Tracing::Commands,
                ..session_options(mode, &[])
            };
            let first_life_cycle = Self::attempt(fixture, options)?;
            attempts += 1;
            Ok(first_life_cycle)
        };
        let mut first_life_cycle =
            retry_if_late(attempt, |first_life_cycle| first_life_cycle.was_slow)?;
        first_life_cycle.paths =
            known_ids.within_budget(first_life_cycle.paths, |parameter| &parameter.name);
        if attempts > 1 && !first_life_cycle.was_slow {
            let note = "a call was slow at first and not when it was tried again, so this host may be busy";
            first_life_cycle.notes.push(note.into());
        }
        Ok(first_life_cycle)
    }

    /// The same life cycle with shortcuts. `None` if it went wrong.
    pub(crate) fn take_with(fixture: &Fixture, shortcuts: Shortcuts) -> Option<Self> {
        let mode = CloneMode::from_metadata(&fixture.metadata, fixture.settings.plain);
        let options = SessionOptions {
            follows_lines: shortcuts.follows_lines,
            skips_time: shortcuts.skips_time,
            ..session_options(mode, &[])
        };
        Self::attempt(fixture, options).ok()
    }

    /// Whether both got as far, by the same answers. How often one had to ask does not matter.
    pub(crate) fn went_like(&self, other: &Self) -> bool {
        let answers = |life_cycle: &Self| {
            let mut answers: Vec<_> = life_cycle
                .calls()
                .map(|call| (call.label.clone(), call.brief_result()))
                .collect();
            answers.dedup();
            answers
        };
        self.mode == other.mode && answers(self) == answers(other)
    }

    fn attempt(fixture: &Fixture, options: SessionOptions) -> Result<Self> {
        let mode = options.mode;
        let mut session = Session::open(fixture, options)?;
        let mut first_life_cycle = Self {
            mode,
            paths: find_path_parameters(fixture, &mut session.machine)?,
            can_trace: session.machine.sandbox.is_traced(),
            ..Self::default()
        };
        let objects = session.machine.sandbox.host_objects(Vec::new())?;
        first_life_cycle.has_network = objects.iter().any(HostObject::is_link_up);
        let ending = first_life_cycle.run_life_cycle(fixture, &mut session);
        first_life_cycle.transcript = std::mem::take(&mut session.transcript);
        first_life_cycle.hanging = first_life_cycle
            .calls()
            .filter(|call| call.timed_out())
            .map(|call| call.action.clone())
            .collect();
        let was_slow = first_life_cycle.calls().any(Call::was_slow);
        first_life_cycle.was_slow = was_slow;

        // A start that is slow at best must still have room.
        let slowest = first_life_cycle
            .calls()
            .map(|call| call.execution.elapsed)
            .max()
            .unwrap_or_default();
        let room = (4 * slowest).clamp(MAX_WAIT_AFTER_FAULT, MAX_WAIT);
        first_life_cycle.max_wait_after_fault = fixture.settings.max_wait.unwrap_or(room);

        if let Err(error) = ending {
            first_life_cycle.note_early_end(error)?;
        }
        Ok(first_life_cycle)
    }

    /// Passes the error on, unless an interruption explains it, or a call that hangs or that the
    /// stand-ins cannot serve.
    fn note_early_end(&mut self, error: anyhow::Error) -> Result<()> {
        let outran_stand_ins = self
            .calls()
            .any(|call| call.unsupported_tool_call().is_some());
        if self.hanging.is_empty() && !outran_stand_ins && !interruption::has_happened() {
            return Err(error);
        }
        let why = Unjudged::from(error);
        let is_our_limit = matches!(why.cause, UnjudgedCause::Time | UnjudgedCause::Checker);
        if is_our_limit {
            self.was_slow = false;
        }
        if is_our_limit && self.starts {
            self.notes.push(why.reason);
        } else {
            self.obstacle = Some(why);
        }
        Ok(())
    }

    fn run_life_cycle(&mut self, fixture: &Fixture, session: &mut Session) -> Result<()> {
        let probe = session.call(Step::Probe)?;
        if probe.code().is_none() {
            self.obstacle = Some(cannot_start(fixture, &probe));
            return Ok(());
        }
        if probe
            .reported_state()
            .is_some_and(|state| state != State::Stopped)
        {
            ensure!(
                fixture.facts().confined,
                "the probe finds the resource running on this host; stop it first, or use the sandbox"
            );
            self.stop_active_resource(session)?;
        }

        let start = session.call(Op::Start)?;
        if !start.succeeded() {
            self.obstacle = Some(cannot_start(fixture, &start));
            return Ok(());
        }
        self.starts = self.wait_for_effect(session, Op::Start)?;
        if !self.starts {
            return Ok(());
        }
        self.serves = session.wait_until(|session| session.serving_matches(true))?;
        if self.mode == CloneMode::Promotable {
            self.promotes = session.call(Op::Promote)?.succeeded()
                && self.wait_for_effect(session, Op::Promote)?;
            session.call(Step::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        session.call(Op::Stop)?;
        Ok(())
    }

    fn wait_for_effect(&mut self, session: &mut Session, op: Op) -> Result<bool> {
        let monitor = session.call(Action::Monitor)?;
        if monitor.reported_state() != Some(op.state_after()) {
            return session.wait_for_state(op.state_after());
        }
        if monitor.only_looked() {
            self.reliable_ops.push(op);
        }
        Ok(true)
    }

    fn stop_active_resource(&mut self, session: &mut Session) -> Result<()> {
        session.call(Op::Stop)?;
        if session.call(Step::Probe)?.reported_state() == Some(State::Stopped) {
            self.is_active_after_setup = true;
            self.notes
                .push("the resource was found active, so each case stops it first".into());
        }
        Ok(())
    }

    /// How a case is run.
    pub(crate) fn session_options(&self) -> SessionOptions<'_> {
        session_options(self.mode, &self.hanging)
    }

    /// Whether it spent enough time waiting for a faster clock to be of use.
    pub(crate) fn has_waited(&self) -> bool {
        let waited: Duration = self.calls().map(|call| call.execution.waited).sum();
        waited >= NOTABLE_WAIT
    }

    /// For how long a call on trial may have nothing to do.
    pub(crate) fn patience(&self) -> Duration {
        let usual = self.calls().map(|call| call.execution.waited).max();
        TRIAL_PATIENCE + usual.unwrap_or_default()
    }

    /// A start that may fail, and has been idle for this long, waits for what will not come.
    pub fn vain_start(&self) -> Duration {
        let usual = self
            .first_call(&Action::Start)
            .map_or(Duration::ZERO, |call| call.execution.waited);
        MIN_VAIN_START.max(3 * usual)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.transcript.calls().map(|(_, call)| call)
    }

    pub fn first_call(&self, action: &Action) -> Option<&Call> {
        self.calls().find(|call| call.action == *action)
    }

    pub fn path_parameter(&self, name: &str) -> Option<&PathParameter> {
        self.paths.iter().find(|parameter| parameter.name == name)
    }

    /// Start gives 0.
    pub fn need_start(&self) -> RuleResult {
        match &self.obstacle {
            Some(obstacle) => {
                let why = obstacle.cause.because("the resource cannot be started");
                Err(NotPassed::Unjudged(why))
            }
            None => Ok(()),
        }
    }

    /// Start gives 0, and the resource then runs.
    pub fn need_running(&self) -> RuleResult {
        self.need_start()?;
        if !self.starts {
            return NotPassed::blocked(&Action::Start, "start does not leave the resource running");
        }
        Ok(())
    }

    /// The healthy states other than stopped that the resource can be brought to.
    pub fn active_states(&self) -> Vec<State> {
        if self.promotes {
            vec![State::Running, State::Promoted]
        } else {
            vec![State::Running]
        }
    }
}

fn session_options(mode: CloneMode, hanging: &[Action]) -> SessionOptions<'_> {
    SessionOptions {
        mode,
        hanging_actions: hanging,
        max_wait: Some(MAX_WAIT),
        ..SessionOptions::default()
    }
}

fn describe(mode: CloneMode) -> &'static str {
    match mode {
        CloneMode::Plain => "a plain resource",
        CloneMode::Clone => "a clone",
        CloneMode::Promotable => "a promotable clone",
    }
}

fn cannot_start(fixture: &Fixture, call: &Call) -> Unjudged {
    let mut reason = format!(
        "the resource cannot be started: {} gave {}",
        call.label,
        call.result()
    );
    let missing = fixture
        .metadata
        .missing_required(&fixture.settings.parameters);
    if !missing.is_empty() {
        reason += &format!("; it requires -o for {}", list(missing));
    } else if !fixture.facts().can_switch_users {
        reason += "; without root it cannot switch to another user, in case it tries to";
    }
    UnjudgedCause::Subject.because(reason)
}
