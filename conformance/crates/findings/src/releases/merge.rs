//! Merges the runs of a subject on several releases into one.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use ocfkit_ocf::pacemaker::{Pacemaker, list_versions};

use super::bisect::{Bisector, Problem};
use super::run::{CheckRelease, ReleaseRun, distinct_texts};
use crate::{AgentObservations, Coverage, Finding, MatrixCell, Outcome, RunEnvironment, Subject};

/// Checks each release, and gives each subject once.
/// `releases` has at least one, and the oldest comes first.
pub fn check_across_releases(releases: &[Pacemaker], check: CheckRelease) -> Result<Vec<Subject>> {
    let mut subjects_by_release = Vec::new();
    for &release in releases {
        subjects_by_release.push(check(release, None)?);
    }
    let mut subjects = if releases.len() == 1 {
        subjects_by_release.remove(0)
    } else {
        merge_subjects(releases, &subjects_by_release, check)?
    };
    for subject in &mut subjects {
        subject.pacemaker = releases.iter().map(ToString::to_string).collect();
    }
    Ok(subjects)
}

fn merge_subjects(
    releases: &[Pacemaker],
    subjects_by_release: &[Vec<Subject>],
    check: CheckRelease,
) -> Result<Vec<Subject>> {
    let subject_count = subjects_by_release.first().map_or(0, Vec::len);
    let mut runs_by_subject = vec![Vec::new(); subject_count];
    for (&release, subjects) in releases.iter().zip(subjects_by_release) {
        for (runs, subject) in runs_by_subject.iter_mut().zip(subjects) {
            runs.push(ReleaseRun { release, subject });
        }
    }

    let disputed_rules: BTreeSet<String> = runs_by_subject
        .iter()
        .flat_map(|runs| disputed_findings(runs))
        .map(|finding| finding.rule.clone())
        .collect();
    let mut bisector = Bisector::new(check, disputed_rules.into_iter().collect());

    let mut merged = Vec::new();
    for (index, runs) in runs_by_subject.iter().enumerate() {
        merged.push(merge_subject(index, runs, &mut bisector)?);
    }
    Ok(merged)
}

/// The failures that are not the same on every release, and for each run with an obstacle the first
/// rule that it stopped.
fn disputed_findings<'a>(runs: &[ReleaseRun<'a>]) -> Vec<&'a Finding> {
    let mut disputed: Vec<&Finding> = runs
        .iter()
        .flat_map(|run| run.subject.results_with(Outcome::Fail))
        .collect();
    let mut counts: HashMap<_, usize> = HashMap::new();
    for failure in &disputed {
        *counts.entry((&failure.id, failure.level)).or_default() += 1;
    }
    disputed.retain(|failure| counts[&(&failure.id, failure.level)] < runs.len());

    for run in runs.iter().filter(|run| run.subject.obstacle.is_some()) {
        let results = &run.subject.results;
        disputed.extend(results.iter().find(|finding| finding.unjudged.is_some()));
    }
    disputed
}

fn merge_subject(index: usize, runs: &[ReleaseRun], bisector: &mut Bisector) -> Result<Subject> {
    let newest_first = || runs.iter().rev().map(|run| run.subject);

    let mut results = merge_results(runs);
    let disputed_ids: HashSet<_> = disputed_findings(runs)
        .into_iter()
        .map(|finding| &finding.id)
        .collect();
    for finding in &mut results {
        if finding.outcome == Outcome::Fail && disputed_ids.contains(&finding.id) {
            finding.pacemaker = bisector.find_difference(index, Problem::Failure(finding), runs)?;
        }
    }

    let mut obstacle = newest_first().find_map(|subject| subject.obstacle.clone());
    if let Some(obstacle) = &mut obstacle
        && let Some(difference) = bisector.find_difference(index, Problem::Obstacle, runs)?
    {
        obstacle.message += &format!("\nThat is so {difference}.");
    }

    let mut mocked = Vec::new();
    for name in newest_first().flat_map(|subject| &subject.environment.mocked) {
        if !mocked.contains(name) {
            mocked.push(name.clone());
        }
    }
    let disturbances = distinct_texts(runs, |subject| subject.agent.disturbances.clone());
    let coverages = newest_first().filter_map(|subject| subject.agent.coverage.clone());
    let newest_complete = newest_first().find(|subject| subject.obstacle.is_none());
    let base = newest_complete.or(newest_first().next());
    let base = base.cloned().unwrap_or_default();
    Ok(Subject {
        results,
        obstacle,
        notes: merge_notes(runs),
        environment: RunEnvironment {
            mocked,
            ..base.environment
        },
        agent: AgentObservations {
            coverage: coverages.reduce(Coverage::merge),
            disturbances: disturbances.into_iter().map(|id| id.text).collect(),
            matrix: merge_matrix(runs),
            interface: base.agent.interface,
        },
        calls: newest_first().map(|subject| subject.calls).sum(),
        agent_seconds: newest_first().map(|subject| subject.agent_seconds).sum(),
        seconds: newest_first().map(|subject| subject.seconds).sum(),
        ..base
    })
}

fn merge_notes(runs: &[ReleaseRun]) -> Vec<String> {
    let mut notes = Vec::new();
    for note in distinct_texts(runs, |subject| subject.notes.clone()) {
        notes.push(with_releases(&note.text, &note.releases, runs));
    }
    let is_interface_steady = runs
        .windows(2)
        .all(|pair| pair[0].subject.agent.interface == pair[1].subject.agent.interface);
    if !is_interface_steady {
        notes.push("its parameters or actions depend on the release".into());
    }
    notes
}

/// Adds the releases to the text, unless it holds for all runs.
fn with_releases(text: &str, releases: &[Pacemaker], runs: &[ReleaseRun]) -> String {
    if releases.len() >= runs.len() {
        text.into()
    } else {
        format!("{text} (on {})", list_versions(releases))
    }
}

/// Of the results that releases give for one id, the first in this order is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Failure,
    Unjudged,
    Pass,
    Skip,
}

fn precedence(finding: &Finding) -> Precedence {
    match finding.outcome {
        Outcome::Fail | Outcome::Waived => Precedence::Failure,
        _ if finding.unjudged.is_some() => Precedence::Unjudged,
        Outcome::Pass => Precedence::Pass,
        Outcome::Skip => Precedence::Skip,
    }
}

/// What two results share if they say the same.
fn statement(finding: &Finding) -> String {
    format!("{} {}", finding.id, finding.message)
}

/// Keeps each failure once, at its gravest and newest; all that was not judged; and the other
/// results where no release failed.
fn merge_results(runs: &[ReleaseRun]) -> Vec<Finding> {
    let mut candidates = Vec::new();
    let mut position_by_rule: HashMap<&str, usize> = HashMap::new();
    for run in runs.iter().rev() {
        for (position, finding) in run.subject.results.iter().enumerate() {
            position_by_rule.entry(&finding.rule).or_insert(position);
            candidates.push(finding);
        }
    }
    candidates.sort_by_key(|finding| (precedence(finding), finding.level));

    let statements = distinct_texts(runs, |subject| {
        subject.results.iter().map(statement).collect()
    });
    let releases_by_statement: HashMap<String, Vec<Pacemaker>> = statements
        .into_iter()
        .map(|found| (found.text, found.releases))
        .collect();

    let mut settled_ids: HashSet<&str> = HashSet::new();
    let mut seen_statements = HashSet::new();
    let mut merged = Vec::new();
    for finding in candidates {
        let precedence = precedence(finding);
        let releases = &releases_by_statement[&statement(finding)];
        let is_first_for_id = settled_ids.insert(finding.id.as_str());
        if precedence == Precedence::Failure {
            // A pass has the bare rule as its id, and must not stand beside a failed variation.
            settled_ids.insert(&finding.rule);
        }
        let is_always_shown = match precedence {
            Precedence::Unjudged => true,
            Precedence::Skip => releases.len() >= runs.len(),
            Precedence::Failure | Precedence::Pass => false,
        };
        let is_new = seen_statements.insert(statement(finding));
        if is_new && (is_first_for_id || is_always_shown) {
            let mut kept = finding.clone();
            if precedence == Precedence::Unjudged {
                kept.message = with_releases(&finding.message, releases, runs);
            }
            merged.push(kept);
        }
    }
    merged.sort_by_key(|finding| position_by_rule[finding.rule.as_str()]);
    merged
}

/// Has every cell that any release has, and keeps the cells of an action together.
fn merge_matrix(runs: &[ReleaseRun]) -> Vec<MatrixCell> {
    let mut merged: Vec<MatrixCell> = Vec::new();
    for cell in runs.iter().rev().flat_map(|run| &run.subject.agent.matrix) {
        if merged
            .iter()
            .any(|other| other.is_at(&cell.action, cell.state))
        {
            continue;
        }
        let last_of_action = merged.iter().rposition(|other| other.action == cell.action);
        let position = last_of_action.map_or(merged.len(), |last| last + 1);
        merged.insert(position, merge_cell(cell, runs));
    }
    merged
}

fn merge_cell(newest: &MatrixCell, runs: &[ReleaseRun]) -> MatrixCell {
    let cells: Vec<&MatrixCell> = runs
        .iter()
        .filter_map(|run| run.subject.matrix_cell(&newest.action, newest.state))
        .collect();
    let mut merged = MatrixCell {
        failed: cells.iter().filter_map(|cell| cell.failed).min(),
        ..newest.clone()
    };

    let variants = distinct_texts(runs, |subject| {
        let cell = subject.matrix_cell(&newest.action, newest.state);
        cell.iter().map(|cell| cell.results.join("/")).collect()
    });
    if variants.len() > 1 {
        let results: BTreeSet<&String> = cells.iter().flat_map(|cell| &cell.results).collect();
        merged.results = results.into_iter().cloned().collect();
        let explanations: Vec<String> = variants
            .iter()
            .map(|variant| format!("{} on {}", variant.text, list_versions(&variant.releases)))
            .collect();
        merged.explanation = Some(explanations.join("; "));
    }
    merged
}
