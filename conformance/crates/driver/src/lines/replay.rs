//! Plays again, with line markers, what the agent as written has done.

use std::time::Duration;

use anyhow::Result;
use ocfkit_findings::Coverage;
use ocfkit_sandbox::{Exec, Termination, Tracing};

use crate::{Call, Fixture, Session, SessionOptions, Transcript, TranscriptEntry};

const HELP_LIMIT: Duration = Duration::from_secs(5);

impl Transcript {
    /// Its beginning, up to a step that has no words or a call that never answered.
    pub fn quick_to_repeat(&self) -> Self {
        let late = self
            .calls()
            .find(|(_, call)| call.timed_out())
            .map(|(at, _)| at);
        let mut part = self.clone();
        part.entries.truncate(
            late.into_iter()
                .chain(self.wordless_from)
                .min()
                .unwrap_or(usize::MAX),
        );
        part
    }

    /// What the marked script makes of the same moves. It ends early where a move cannot be made.
    pub fn replay(&self, rig: &Fixture, terms: SessionOptions) -> Result<Self> {
        let terms = SessionOptions {
            follows_lines: true,
            tracing: Tracing::Off,
            is_unprepared: self.is_unprepared,
            ..terms
        };
        let mut session = Session::open(rig, terms)?;
        for (before, made) in self
            .moves
            .iter()
            .filter(|(before, _)| *before < self.entries.len())
        {
            let original = self
                .calls()
                .find(|(at, call)| at >= before && Some(&call.action) == made.action());
            session.terms.patience = original.map(|(_, call)| call.timeout);
            if session.make(made).is_err() {
                break;
            }
        }
        Ok(std::mem::take(&mut session.transcript))
    }

    pub fn find_lines(&mut self, rig: &Fixture, terms: SessionOptions) {
        if let Some(Ok(marked)) = rig.script().map(|_| self.replay(rig, terms)) {
            self.take_lines_from(&marked);
        }
    }

    /// From the first call that went otherwise, the lines say nothing about this transcript.
    pub fn take_lines_from(&mut self, marked: &Self) {
        let own = self.entries.iter_mut().filter_map(|entry| match entry {
            TranscriptEntry::Call(call) => Some(call),
            TranscriptEntry::Event(_) => None,
        });
        let is_alike = |one: &Call, other: &Call| {
            one.label == other.label && one.brief_result() == other.brief_result()
        };
        for (call, (_, twin)) in own
            .zip(marked.calls())
            .take_while(|(call, (_, twin))| is_alike(call, twin))
        {
            call.trail.ending = twin.trail.ending;
        }
    }
}

impl Fixture {
    /// What the calls with markers have reached. It first learns which lines only print help, to leave them out.
    pub fn coverage(&self) -> Result<Option<Coverage>> {
        let Some(script) = self.script() else {
            return Ok(None);
        };
        let mut session = Session::open(
            self,
            SessionOptions {
                follows_lines: true,
                ..SessionOptions::default()
            },
        )?;
        let sandbox = &mut session.machine.sandbox;
        // Outside a sandbox, an agent might take a word that it does not know for an action.
        let words: &[&str] = if self.facts().confined {
            &["meta-data", "usage", "help", "methods"]
        } else {
            &["meta-data"]
        };
        for word in words {
            let mut env = self.shell(sandbox, "", HELP_LIMIT).env;
            script.attach(&mut env);
            let outcome = sandbox.exec(Exec {
                env,
                ..Exec::new(&self.agent.path, &[word], HELP_LIMIT)
            })?;
            // An agent that knows no such word has only shown how it refuses one.
            script.collect(sandbox, &outcome, outcome.ending == Termination::Exited(0))?;
        }
        Ok(Some(script.coverage()))
    }
}
