//! An earlier report, whose failures no longer count.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{AgentInterface, Finding, Obstacle, Outcome, Scrubber, Subject, migrate, read_report};

const NEW_SUBJECT_NOTE: &str = "the baseline does not have this subject, so every failure is new";
const MISSING_SUBJECT_MESSAGE: &str =
    "the baseline has this subject, but it is gone; if that is meant, write a new baseline";

/// The subjects of an earlier report. Its failures are called entries here.
pub struct Baseline {
    subjects_by_name: BTreeMap<String, Subject>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::from_subjects(read_report(path)?.subjects))
    }

    pub fn from_subjects(subjects: Vec<Subject>) -> Self {
        let subjects_by_name = subjects
            .into_iter()
            .map(|subject| (subject.name.clone(), subject))
            .collect();
        Self { subjects_by_name }
    }

    pub fn subject(&self, name: &str) -> Option<&Subject> {
        self.subjects_by_name.get(name)
    }

    pub fn interface(&self, subject: &str) -> Option<AgentInterface> {
        self.subject(subject)?.agent.interface.clone()
    }

    /// Marks the failures that the baseline has too, and lists those that are gone.
    pub fn compare(&self, subject: &mut Subject) {
        // A merged report may have been compared before.
        subject.notes.retain(|note| note != NEW_SUBJECT_NOTE);
        for finding in &mut subject.results {
            finding.known = false;
        }

        let earlier = self.subject(&subject.name);
        subject.earlier_verdict = earlier.map(|earlier| earlier.verdict);
        let Some(earlier) = earlier else {
            subject.notes.push(NEW_SUBJECT_NOTE.into());
            return;
        };
        let ran_earlier = !earlier.agent.matrix.is_empty();
        if ran_earlier && let Some(missing) = &subject.environment.lacks {
            let message = format!("it ran in the baseline, and now lacks {missing}");
            subject.obstacle.get_or_insert(Obstacle::new(message));
        }

        let mut entries: Vec<Finding> = earlier.results_with(Outcome::Fail).cloned().collect();
        Scrubber::new(&subject.secrets)
            .scrub_findings(&mut entries, subject.agent.interface.as_ref());
        let unmatched = if migrate::lacks_ids(&entries) {
            let unmatched = mark_known(&entries, &mut subject.results, migrate::rule_and_key);
            migrate::mark_variations(&entries, &mut subject.results, &unmatched.failures);
            unmatched
        } else {
            mark_known(&entries, &mut subject.results, stable_id)
        };
        if !earlier.lists_every_failure {
            migrate::mark_unlisted(earlier, &mut subject.results);
        }
        subject.fixed = unmatched
            .entries
            .into_iter()
            .filter(|entry| was_tried_again(entry, earlier, subject))
            .cloned()
            .collect();
    }

    /// An incomplete subject for each one of the baseline that the run should have had.
    ///
    /// A run of `named_paths` is not expected to have the files that still exist elsewhere.
    pub fn missing_subjects(&self, subjects: &[Subject], named_paths: &[&Path]) -> Vec<Subject> {
        let present: BTreeMap<&str, &Subject> = subjects
            .iter()
            .map(|subject| (subject.name.as_str(), subject))
            .collect();
        let mut searched: HashSet<PathBuf> = named_paths
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        searched.extend(present.values().copied().filter_map(existing_file));
        let is_searched = |file: &Path| file.ancestors().any(|path| searched.contains(path));

        let mut missing = Vec::new();
        for earlier in self.subjects_by_name.values() {
            if present.contains_key(earlier.name.as_str()) || was_reported_missing(earlier) {
                continue;
            }
            let is_elsewhere = !named_paths.is_empty()
                && existing_file(earlier).is_some_and(|file| !is_searched(&file));
            if !is_elsewhere {
                missing.push(Subject {
                    earlier_verdict: Some(earlier.verdict),
                    ..Subject::from_obstacle(&earlier.name, MISSING_SUBJECT_MESSAGE.into())
                });
            }
        }
        missing
    }
}

fn existing_file(subject: &Subject) -> Option<PathBuf> {
    Path::new(subject.file.as_ref()?).canonicalize().ok()
}

/// Otherwise a subject that is gone would pass from each baseline to the next, for ever.
fn was_reported_missing(subject: &Subject) -> bool {
    let obstacle = subject.obstacle.as_ref();
    obstacle.is_some_and(|obstacle| obstacle.message == MISSING_SUBJECT_MESSAGE)
}

/// Twins change their numbers as others come and go, so those with a site are told apart by that.
fn stable_id(finding: &Finding) -> String {
    match finding.site {
        Some(_) => finding.id.without_twin().to_string(),
        None => finding.id.to_string(),
    }
}

/// What is left when entries and failures have been paired.
struct Unmatched<'a> {
    entries: Vec<&'a Finding>,
    /// Indices into the results.
    failures: Vec<usize>,
}

/// Lets each entry cover one failure with the same identity and site, unless that has got graver.
fn mark_known<'a>(
    entries: &'a [Finding],
    results: &mut [Finding],
    identity: fn(&Finding) -> String,
) -> Unmatched<'a> {
    let mut entries_by_identity: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
    for entry in entries {
        entries_by_identity
            .entry(identity(entry))
            .or_default()
            .push(entry);
    }

    let mut unmatched_failures = Vec::new();
    for (index, failure) in results.iter_mut().enumerate() {
        if !failure.is_failed_or_waived() {
            continue;
        }
        let candidates = entries_by_identity.entry(identity(failure)).or_default();
        let fits_site = |entry: &&Finding| entry.site.is_none() || entry.site == failure.site;
        match candidates.iter().position(fits_site) {
            Some(position) => {
                let entry = candidates.remove(position);
                failure.known = migrate::covers_level(entry, failure);
            }
            None => unmatched_failures.push(index),
        }
    }
    Unmatched {
        entries: entries_by_identity.into_values().flatten().collect(),
        failures: unmatched_failures,
    }
}

/// Whether this run would have shown the entry's failure, were it still there.
fn was_tried_again(entry: &Finding, earlier: &Subject, current: &Subject) -> bool {
    let did_rule_run = current
        .results_of_rule(&entry.rule)
        .any(|finding| finding.outcome != Outcome::Skip);

    let stopped_short = |finding: &Finding| match finding.outcome {
        Outcome::Skip => true,
        // A failure at another site may have ended the rule before it came to this one.
        Outcome::Fail | Outcome::Waived => entry.site.is_some(),
        Outcome::Pass => false,
    };
    let is_undecided = current
        .results_of_rule(&entry.rule)
        .filter(|finding| finding.id == entry.id.without_twin())
        .any(stopped_short);

    let failed_on = match &entry.pacemaker {
        Some(difference) => &difference.on,
        None => &earlier.pacemaker,
    };
    let has_its_release = failed_on.is_empty()
        || failed_on
            .iter()
            .any(|release| current.pacemaker.contains(release));

    did_rule_run && !is_undecided && has_its_release
}
