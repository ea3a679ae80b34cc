//! Finds the lines of failures, and the coverage. Markers can change what a script does, so that is a second pass.

use std::collections::BTreeMap;

use super::failure::{Failure, Halt};
use super::lab::Bench;
use super::rule::Rule;
use crate::driver::{Terms, Transcript};

/// Gives each call of the failures its line, for as long as the marked script answers as the real one did.
pub fn locate(bench: &Bench, rule: &Rule, failures: &mut [Failure]) {
    if bench.rig.script().is_none() {
        return;
    }
    let has_words = |failure: &&mut Failure| failure.transcript.words(failure.transcript.entries.len()).is_some();
    let (worded, wordless): (Vec<&mut Failure>, Vec<&mut Failure>) = failures.iter_mut().partition(has_words);
    // A line is a help, and a failure stands without one.
    let _ = bench
        .crew
        .map(worded, |failure| failure.transcript.find_lines(bench.rig, Terms { hanging: &[], ..bench.terms() }));

    // Only the rule itself knows what it did between the calls.
    if !wordless.is_empty() && !rule.is_watch() && !rule.is_invariant() {
        let marked = Halt::failures(bench.run_following_lines(|lab| rule.judge(lab)));
        for failure in wordless {
            if let Some(twin) = marked.iter().find(|twin| twin.has_place_of(failure)) {
                failure.transcript.take_lines_from(&twin.transcript);
            }
        }
    }
}

/// Plays the transcripts again with markers, so that the script counts the lines that they reach.
pub fn count_visits(bench: &Bench, transcripts: &[&Transcript]) -> anyhow::Result<()> {
    let mut by_steps: BTreeMap<(bool, Vec<String>), Transcript> = BTreeMap::new();
    for transcript in transcripts {
        let part = transcript.quick_to_repeat();
        let steps = part.words(part.entries.len()).unwrap_or_default();
        by_steps.entry((part.is_unprepared, steps)).or_insert(part);
    }
    // In this order, steps come right before the longer ones that begin with them.
    let mut distinct = Vec::new();
    let mut all = by_steps.iter().peekable();
    while let Some(((is_unprepared, steps), transcript)) = all.next() {
        let is_in_next =
            all.peek().is_some_and(|((also, longer), _)| also == is_unprepared && longer.starts_with(steps));
        distinct.extend((!is_in_next).then_some(transcript));
    }
    let replays = bench.crew.map(distinct, |transcript| transcript.replay(bench.rig, bench.terms()).map(drop))?;
    replays.into_iter().collect()
}
