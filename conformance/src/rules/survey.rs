//! A first pass through the life cycle, which learns how the agent must be run and whether it can be.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::lab::Lab;
use super::variation::{self, PathInput};
use crate::driver::{Call, CutShort, Mode, Move, Op, Rig, Session, Transcript};
use crate::ocf::{Code, State};
use crate::sandbox::Tracing;
use crate::text::list;

#[derive(Default)]
pub struct Survey {
    pub transcript: Transcript,
    /// Why nothing that needs a running resource can be checked.
    pub obstacle: Option<String>,
    pub promotes: bool,
    /// Whether the resource is active after the set-up, so that each case must stop it first.
    pub found_active: bool,
    pub paths: Vec<PathInput>,
    pub traced: bool,
    pub notes: Vec<String>,
}

impl Survey {
    /// Also sets the rig's mode.
    pub fn take(rig: &mut Rig) -> Result<Self> {
        let modes: &[Mode] = match rig.natural_mode() {
            _ if rig.settings.plain => &[Mode::Plain],
            Mode::Plain => &[Mode::Plain, Mode::Clone],
            cloned => &[cloned, Mode::Plain],
        };
        rig.mode = modes[0];
        let first = Self::attempt(rig)?;
        let refusal = |survey: &Self| {
            survey
                .transcript
                .calls()
                .find(|(_, call)| matches!(&*call.action, "start" | "promote") && call.gave(Code::CONFIGURED))
                .map(|(_, call)| call.action.clone())
        };
        if let (Some(action), Some(&other)) = (refusal(&first), modes.get(1)) {
            rig.mode = other;
            let mut second = Self::attempt(rig)?;
            if second.obstacle.is_none() {
                let name = |mode: Mode| ["a plain resource", "a clone", "a promotable clone"][mode as usize];
                second.notes.push(format!(
                    "checked as {}, because as {} {action} gave {}",
                    name(other),
                    name(modes[0]),
                    Code::CONFIGURED
                ));
                return Ok(second);
            }
            rig.mode = modes[0];
        }
        let hanging =
            first.transcript.calls().filter(|(_, call)| call.timed_out()).map(|(_, call)| call.action.clone());
        rig.hanging = hanging.collect::<std::collections::BTreeSet<_>>().into();
        Ok(first)
    }

    fn attempt(rig: &Rig) -> Result<Self> {
        let mut session = rig.session(Tracing::Commands)?;
        session.patience = rig.settings.max_wait.unwrap_or(Lab::PATIENCE);
        let mut survey =
            Self { paths: variation::paths(&mut session)?, traced: session.sandbox.traced(), ..Self::default() };
        match survey.walk(&mut session) {
            Err(error) if error.is::<CutShort>() && survey.obstacle.is_some() => {
                survey.obstacle = Some(error.to_string())
            }
            Err(error) if !error.is::<CutShort>() => return Err(error),
            _ => {}
        }
        session.wind_up();
        survey.transcript = session.transcript;
        Ok(survey)
    }

    fn walk(&mut self, session: &mut Session) -> Result<()> {
        let rig = session.rig;
        let unset: Vec<&str> = rig
            .metadata
            .parameters
            .iter()
            .filter(|it| it.required && !rig.settings.parameters.contains_key(&it.name))
            .map(|it| &*it.name)
            .collect();
        let hint = match () {
            () if !unset.is_empty() => format!("; it requires -o for {}", list(unset)),
            () if !rig.facts().many_users => {
                "; without root it cannot switch to another user, in case it tries to".into()
            }
            () => String::new(),
        };
        let gave =
            |call: &Call| Some(format!("the resource cannot be started: {} gave {}{hint}", call.label, call.result()));
        // This stands if the wait for a call is cut short.
        self.obstacle = Some(String::new());
        let probe = session.call(Move::Probe)?;
        if probe.code().is_none() {
            self.obstacle = gave(&probe);
            return Ok(());
        } else if probe.reports().is_some_and(|state| state != State::Stopped) {
            ensure!(
                rig.facts().confined,
                "the probe finds the resource running on this host; stop it first, or use the sandbox"
            );
            session.call(Op::Stop)?;
            self.found_active = session.call(Move::Probe)?.reports() == Some(State::Stopped);
            self.notes
                .extend(self.found_active.then(|| "the resource was found active, so each case stops it first".into()));
        }
        let start = session.call(Op::Start)?;
        self.obstacle = if start.succeeded() { None } else { gave(&start) };
        if !start.succeeded() || session.await_state(State::Running)?.reports() != Some(State::Running) {
            return Ok(());
        }
        if rig.mode == Mode::Promotable {
            self.promotes = session.call(Op::Promote)?.succeeded()
                && session.await_state(State::Promoted)?.reports() == Some(State::Promoted);
            session.call(Move::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        session.call(Op::Stop).map(drop)
    }

    pub fn call(&self, action: &str) -> Option<&Call> {
        self.transcript.calls().map(|(_, call)| call).find(|call| call.action == action)
    }

    /// Whether start succeeded and monitor came to agree.
    pub fn runs(&self) -> bool {
        self.obstacle.is_none()
            && self
                .transcript
                .calls()
                .any(|(_, call)| call.action == "monitor" && call.reports() == Some(State::Running))
    }

    pub fn slowest(&self) -> Duration {
        self.transcript.calls().map(|(_, call)| call.outcome.elapsed).max().unwrap_or_default()
    }

    pub fn uses_tools(&self) -> bool {
        self.transcript.calls().any(|(_, call)| !call.tool_calls.is_empty())
    }
}
