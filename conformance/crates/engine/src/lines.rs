//! Finds the lines of failures, and the coverage. Markers can change what a script does, so that is a second pass.

use std::cmp::Reverse;
use std::collections::HashSet;

use ocfkit_driver::{Call, SessionOptions, Step, Transcript};

use crate::failure::{Failure, NotPassed};
use crate::lab::CheckContext;
use crate::rule::Rule;

/// Gives each call of the failures its line, for as long as the marked script answers as the real one did.
pub fn locate(bench: &CheckContext, rule: &Rule, failures: &mut [Failure]) {
    if bench.rig.script().is_none() {
        return;
    }
    let has_words = |failure: &&mut Failure| {
        failure
            .transcript
            .words(failure.transcript.entries.len())
            .is_some()
    };
    let (worded, wordless): (Vec<&mut Failure>, Vec<&mut Failure>) =
        failures.iter_mut().partition(has_words);
    // A line is a help, and a failure stands without one.
    let _ = bench.crew.map(worded, |failure| {
        failure.transcript.find_lines(
            bench.rig,
            SessionOptions {
                hanging: &[],
                ..bench.terms()
            },
        )
    });

    // Only the rule itself knows what it did between the calls.
    if !wordless.is_empty() && !rule.is_watch() && !rule.is_invariant() {
        let marked = NotPassed::failures(bench.run_following_lines(|lab| rule.judge(lab)));
        for failure in wordless {
            if let Some(twin) = marked.iter().find(|twin| twin.has_place_of(failure)) {
                failure.transcript.take_lines_from(&twin.transcript);
            }
        }
    }
}

/// Plays again, with markers, as much of the transcripts as shows each distinct call once. The script counts the lines.
pub fn count_visits(bench: &CheckContext, transcripts: &[&Transcript]) -> anyhow::Result<()> {
    let mut parts: Vec<Transcript> = transcripts
        .iter()
        .map(|transcript| transcript.quick_to_repeat())
        .collect();
    // A long one may spare several short ones.
    parts.sort_by_cached_key(|part| (Reverse(part.entries.len()), part.words(part.entries.len())));
    let mut seen = HashSet::new();
    parts.retain_mut(|part| {
        let new = part
            .calls()
            .filter(|(at, call)| seen.insert(Conduct::of(part, *at, call)));
        let length = new.fold(0, |_, (at, _)| at + 1);
        part.entries.truncate(length);
        length > 0
    });
    let replays = bench.crew.map(parts, |part| {
        part.replay(bench.rig, bench.terms()).map(drop)
    })?;
    replays.into_iter().collect()
}

/// What shows of a call from outside. Calls that are alike in all this are taken to run the same lines.
#[derive(PartialEq, Eq, Hash)]
struct Conduct {
    /// The action, the state before it, and the result.
    call: String,
    changed_parameters: Vec<String>,
    commands: usize,
    output: String,
}

impl Conduct {
    fn of(transcript: &Transcript, at: usize, call: &Call) -> Self {
        let changes = transcript
            .moves_to(at + 1)
            .filter(|made| matches!(made, Step::Set(..) | Step::Unset(_)));
        Self {
            call: format!("{} {} {}", call.label, call.state, call.brief_result()),
            changed_parameters: changes.map(Step::to_string).collect(),
            commands: call.outcome.command_count,
            output: call.steady(&call.output()),
        }
    }
}
