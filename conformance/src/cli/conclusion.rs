//! Makes the report from judged subjects, by applying the waivers and the baseline.

use std::collections::HashSet;
use std::path::{Path, PathBuf, absolute};

use ocfkit_findings::waiver::SubjectsGiven;
use ocfkit_findings::{Baseline, Fingerprint, LeftOutFile, Report, Shard, Subject};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::installed;
use ocfkit_suite::Suite;

/// What a run was asked to cover, and what it is compared with.
#[derive(Default)]
pub struct RunScope<'a> {
    /// The subjects on the command line.
    pub named: &'a [&'a Path],
    pub baseline: Option<&'a Baseline>,
    pub shard: Option<Shard>,
    pub fingerprint: Option<Fingerprint>,
    pub is_distribution: bool,
    pub left_out: &'a [LeftOutFile],
}

/// A shard cannot tell whether a waiver is stale or a subject is gone, so it leaves that to
/// `merge`.
pub fn conclude(
    command: &str,
    mut subjects: Vec<Subject>,
    suite: &Suite,
    scope: &RunScope,
) -> Report {
    apply_waivers(&mut subjects, suite, scope);
    if let Some(baseline) = scope.baseline {
        for subject in &mut subjects {
            baseline.compare(subject);
        }
        if scope.shard.is_none() {
            let vanished = find_vanished(baseline, &subjects, scope);
            subjects.extend(vanished);
        }
    }
    for subject in &mut subjects {
        RULE_SET.excuse_blocked_rules(subject);
    }
    Report {
        shard: scope.shard,
        fingerprint: scope.fingerprint,
        is_distribution: scope.is_distribution,
        has_baseline: scope.baseline.is_some(),
        left_out: scope.left_out.to_vec(),
        ..Report::new(command, subjects, installed::version())
    }
}

fn apply_waivers(subjects: &mut [Subject], suite: &Suite, scope: &RunScope) {
    for waiver in &suite.waivers {
        if scope.shard.is_some() {
            waiver.mark(subjects);
            continue;
        }
        // `lint` does not know the suite's agents by the suite's names.
        let is_for_suite_agent = suite
            .subjects
            .iter()
            .filter_map(|config| config.name.as_ref())
            .any(|name| waiver.is_for(name));
        let given = if scope.named.is_empty() && !is_for_suite_agent {
            SubjectsGiven::All
        } else {
            SubjectsGiven::Partial
        };
        waiver.apply(subjects, given);
    }
}

/// The subjects that the baseline has and this run lacks.
fn find_vanished(baseline: &Baseline, subjects: &[Subject], scope: &RunScope) -> Vec<Subject> {
    let left_out: HashSet<PathBuf> = scope
        .left_out
        .iter()
        .filter_map(|left_out| absolute(&left_out.file).ok())
        .collect();
    // A file that never gave metadata, and is known to be no agent, is not missed.
    let is_no_agent = |earlier: &Subject| {
        let file = absolute(earlier.file.as_ref().unwrap_or(&earlier.name));
        earlier.agent.interface.is_none() && file.is_ok_and(|file| left_out.contains(&file))
    };
    let mut vanished = baseline.missing_subjects(subjects, scope.named);
    vanished.retain(|subject| !baseline.subject(&subject.name).is_some_and(is_no_agent));
    vanished
}
