//! Finds the lines of failures, and the coverage. What no trial has shown with markers takes a second
//! pass.

use std::cmp::Reverse;

use anyhow::Result;
use ocfkit_driver::{SessionOptions, Transcript};

use crate::context::{CallSignature, CheckContext, RuleContext, RunMode};
use crate::experiment::Experiment;
use crate::outcome::{Failure, failures_in};
use crate::rule::Rule;

/// Gives each call of the failures its line, for as long as the marked script answers as the real
/// one did.
pub fn locate(check: &CheckContext, rule: &Rule, failures: &mut [Failure]) {
    if check.fixture.script().is_none() {
        return;
    }
    let mut unlocated = Vec::new();
    for failure in failures {
        if !check.known_lines().fill_in(&mut failure.transcript) {
            unlocated.push(failure);
        }
    }
    let (replayable, others): (Vec<_>, Vec<_>) = unlocated
        .into_iter()
        .partition(|failure| Experiment::from_replayable(&failure.transcript).is_some());
    // A line is a help, and a failure stands without one.
    let _ = check.workers.map(replayable, |failure| {
        let options = SessionOptions {
            hanging_actions: &[],
            ..check.options_for_lines()
        };
        failure.transcript.find_lines(check.fixture, options);
    });

    if others.is_empty() || rule.judges_earlier_calls() || rule.is_invariant() {
        return;
    }
    // Only the rule itself knows what it did between the calls.
    let context = RuleContext::new(check, &[]).with_mode(RunMode::ForLines);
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
        .filter(|transcript| !transcript.has_markers)
        .map(|transcript| transcript.repeatable_prefix())
        .collect();
    // A long one may spare several short ones.
    candidates.sort_by_cached_key(|transcript| {
        let length = transcript.entries.len();
        (Reverse(length), transcript.run_arguments(length))
    });

    let mut seen = check.known_lines().covered.clone();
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
    // The few lines after a long wait are not worth its time.
    let options = SessionOptions {
        patience: Some(check.first_life_cycle.patience()),
        ..check.options_for_lines()
    };
    let replays = check.workers.map(needed, |transcript| {
        transcript.replay_with_lines(check.fixture, options)?;
        Ok(())
    })?;
    replays.into_iter().collect()
}
