//! Finds the lines of failures, and the coverage. Markers can change what a script does, so that is
//! a second pass.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use ocfkit_driver::{Call, SessionOptions, Step, Transcript};

use crate::context::{CheckContext, RuleContext};
use crate::experiment::Experiment;
use crate::outcome::{Failure, failures_in};
use crate::rule::Rule;

/// Gives each call of the failures its line, for as long as the marked script answers as the real
/// one did.
pub fn locate(check: &CheckContext, rule: &Rule, failures: &mut [Failure]) {
    if check.fixture.script().is_none() {
        return;
    }
    let (replayable, others): (Vec<_>, Vec<_>) = failures
        .iter_mut()
        .partition(|failure| Experiment::from_replayable(&failure.transcript).is_some());
    // A line is a help, and a failure stands without one.
    let _ = check.workers.map(replayable, |failure| {
        let options = SessionOptions {
            hanging_actions: &[],
            ..check.session_options()
        };
        failure.transcript.find_lines(check.fixture, options);
    });

    if others.is_empty() || rule.judges_earlier_calls() || rule.is_invariant() {
        return;
    }
    // Only the rule itself knows what it did between the calls.
    let context = RuleContext::new(check, &[]).following_lines();
    let marked_failures = failures_in(rule.run(&context));
    for failure in others {
        if let Some(marked) = marked_failures
            .iter()
            .find(|marked| marked.has_same_identity(failure))
        {
            failure.transcript.copy_lines_from(&marked.transcript);
        }
    }
}

/// Plays again, with markers, as much of the transcripts as shows each distinct call once. The
/// script counts the lines.
pub fn replay_for_coverage(check: &CheckContext, transcripts: &[&Transcript]) -> Result<()> {
    let mut candidates: Vec<Transcript> = transcripts
        .iter()
        .map(|transcript| transcript.repeatable_prefix())
        .collect();
    // A long one may spare several short ones.
    candidates.sort_by_cached_key(|transcript| {
        let length = transcript.entries.len();
        (Reverse(length), transcript.run_arguments(length))
    });

    let mut seen = HashSet::new();
    let mut needed = Vec::new();
    for mut transcript in candidates {
        let mut needed_length = 0;
        for (index, call) in transcript.calls() {
            if seen.insert(CallSignature::new(&transcript, index, call)) {
                needed_length = index + 1;
            }
        }
        if needed_length > 0 {
            transcript.entries.truncate(needed_length);
            needed.push(transcript);
        }
    }
    let replays = check.workers.map(needed, |transcript| {
        transcript.replay(check.fixture, check.session_options())?;
        Ok(())
    })?;
    replays.into_iter().collect()
}

/// What shows of a call from outside. Calls that are alike in all this are taken to run the same
/// lines.
#[derive(PartialEq, Eq, Hash)]
struct CallSignature {
    /// The action, the state before it, and the result.
    call: String,
    changed_parameters: Vec<String>,
    command_count: usize,
    output: String,
}

impl CallSignature {
    fn new(transcript: &Transcript, index: usize, call: &Call) -> Self {
        let changes = transcript
            .steps_up_to(index + 1)
            .filter(|step| matches!(step, Step::Set { .. } | Step::Unset(_)));
        Self {
            call: format!("{} {} {}", call.label, call.state, call.brief_result()),
            changed_parameters: changes.map(Step::to_string).collect(),
            command_count: call.execution.command_count,
            output: call.mask_volatile(&call.output()),
        }
    }
}
