//! One row for each subject, for a report of many.

use ocfkit_findings::{Level, Outcome, Report, Subject, Verdict};
use ocfkit_source::text::list;
use serde::Serialize;

#[derive(Serialize)]
pub struct SummaryRow<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    pub failures: FailureCounts,
    /// How many failures the baseline lacks. Without a baseline it is 0.
    pub new_failures: usize,
    /// What differs from the baseline, in words.
    pub change: String,
    /// What the subject ran with, or what it lacks to be run.
    pub environment: String,
    pub calls: usize,
    pub seconds: f64,
}

/// A subject's failures by level. The order compares the gravest level first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailureCounts {
    pub must: usize,
    pub should: usize,
    pub advice: usize,
}

impl FailureCounts {
    pub fn count(subject: &Subject) -> Self {
        let count_at = |level: Level| {
            let failures = subject.results_with(Outcome::Fail);
            failures.filter(|failure| failure.level == level).count()
        };
        Self {
            must: count_at(Level::Must),
            should: count_at(Level::Should),
            advice: count_at(Level::Advice),
        }
    }
}

impl<'a> SummaryRow<'a> {
    pub fn new(subject: &'a Subject, report: &Report) -> Self {
        let new_failures = subject
            .results_with(Outcome::Fail)
            .filter(|failure| report.has_baseline && !failure.known)
            .count();
        Self {
            name: &subject.name,
            verdict: subject.verdict,
            failures: FailureCounts::count(subject),
            new_failures,
            change: describe_change(subject, report, new_failures),
            environment: describe_environment(subject),
            calls: subject.calls,
            seconds: subject.seconds,
        }
    }
}

fn describe_change(subject: &Subject, report: &Report, new_failures: usize) -> String {
    let mut parts = Vec::new();
    match subject.earlier_verdict {
        None if report.has_baseline => parts.push("not in the baseline".into()),
        Some(earlier) if earlier != subject.verdict => {
            parts.push(format!("was {}", earlier.name()))
        }
        _ => {}
    }
    if new_failures > 0 {
        parts.push(format!("{new_failures} new"));
    }
    if !subject.fixed.is_empty() {
        parts.push(format!("{} fixed", subject.fixed.len()));
    }
    parts.join(", ")
}

fn describe_environment(subject: &Subject) -> String {
    if let Some(missing) = &subject.environment.lacks {
        return format!("lacks {missing}");
    }
    let mut provided = subject.environment.equipment.clone();
    if !subject.environment.mocked.is_empty() {
        provided.push("mocks".into());
    }
    if provided.is_empty() {
        return String::new();
    }
    format!("with {}", list(provided))
}
