//! Repeats a transcript with the agent's lines followed, to learn where each call ended.
//!
//! Line markers may change what a script does, so the calls that are judged run without them.

use std::time::Duration;

use anyhow::Result;
use ocfkit_findings::Coverage;
use ocfkit_sandbox::{Exec, Termination, Tracing};

use crate::fixture::Fixture;
use crate::lines::CallPurpose;
use crate::session::{Session, SessionOptions};
use crate::transcript::{RecordedStep, Transcript};

const HELP_TIMEOUT: Duration = Duration::from_secs(5);

impl Transcript {
    /// Its beginning, up to the first entry that cannot be repeated or the first call that timed
    /// out.
    pub fn repeatable_prefix(&self) -> Self {
        let mut prefix = self.clone();
        if let Some((index, _)) = self.calls().find(|(_, call)| call.timed_out()) {
            prefix.entries.truncate(index);
        }
        if let Some(index) = self.unrepeatable_from {
            prefix.entries.truncate(index);
        }
        prefix
    }

    /// Runs the same steps with the lines followed.
    pub fn replay_with_lines(&self, fixture: &Fixture, options: SessionOptions) -> Result<Self> {
        let options = SessionOptions {
            follows_lines: true,
            tracing: Tracing::Off,
            ..options
        };
        self.replay(fixture, options)
    }

    /// Runs the same steps, each with the time that it had. The result ends early if a step cannot
    /// be run.
    pub fn replay(&self, fixture: &Fixture, options: SessionOptions) -> Result<Self> {
        let options = SessionOptions {
            skips_setup: self.skips_setup,
            ..options
        };
        let mut session = Session::open(fixture, options)?;
        for RecordedStep { step, first_entry } in &self.steps {
            if *first_entry >= self.entries.len() {
                continue;
            }
            let original_call = self
                .calls()
                .find(|(index, call)| index >= first_entry && Some(&call.action) == step.action());
            session.options.max_wait = original_call.map(|(_, call)| call.timeout);
            if session.run_step(step).is_err() {
                break;
            }
        }
        Ok(std::mem::take(&mut session.transcript))
    }

    /// Gives each call the line at which it ended, as far as a replay can tell.
    pub fn find_lines(&mut self, fixture: &Fixture, options: SessionOptions) {
        if fixture.script().is_some()
            && let Ok(replayed) = self.replay_with_lines(fixture, options)
        {
            self.copy_lines_from(&replayed);
        }
    }

    /// Copies the line at which each call ended, up to the first call that went otherwise.
    pub fn copy_lines_from(&mut self, replayed: &Self) {
        for (call, (_, replayed_call)) in self.calls_mut().zip(replayed.calls()) {
            let went_alike = call.label == replayed_call.label
                && call.brief_result() == replayed_call.brief_result();
            if !went_alike {
                break;
            }
            call.execution_path.deciding_line = replayed_call.execution_path.deciding_line;
        }
    }
}

impl Fixture {
    /// The lines that the replayed calls have reached. It first runs the agent's help, in order to
    /// leave out the lines that only print that.
    pub fn measure_coverage(&self) -> Result<Option<Coverage>> {
        let Some(script) = self.script() else {
            return Ok(None);
        };
        let options = SessionOptions {
            follows_lines: true,
            ..SessionOptions::default()
        };
        let mut session = Session::open(self, options)?;
        let sandbox = &mut session.machine.sandbox;
        // Outside a sandbox, an agent might take a word that it does not know for an action.
        let help_actions: &[&str] = if self.facts().confined {
            &["meta-data", "usage", "help", "methods"]
        } else {
            &["meta-data"]
        };
        for action in help_actions {
            let mut exec = Exec::new(&self.agent.path, &[action], HELP_TIMEOUT);
            exec.env = self.shell_template(sandbox).env;
            script.add_variables(&mut exec.env);
            let execution = sandbox.exec(exec)?;
            // An agent that knows no such action has only shown how it refuses one.
            let purpose = match execution.termination {
                Termination::Exited(0) => CallPurpose::Help,
                _ => CallPurpose::Action,
            };
            script.collect_trace(sandbox, &execution, purpose)?;
        }
        Ok(Some(script.coverage()))
    }
}
