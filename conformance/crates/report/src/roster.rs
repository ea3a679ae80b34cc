//! One row for each subject, for a report of many.

use ocfkit_findings::{Level, Outcome, Report, Subject, Verdict};
use ocfkit_source::text::list;
use serde::Serialize;

#[derive(Serialize)]
pub struct Row<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    /// By level.
    pub failures: [usize; 3],
    /// What it ran on, or lacks.
    pub how: String,
    /// What is not as in the baseline.
    pub change: String,
    /// The failures that the baseline lacks.
    pub new: usize,
}

impl<'a> Row<'a> {
    pub fn of(subject: &'a Subject, report: &Report) -> Self {
        let failed = || subject.with(Outcome::Fail);
        let new = failed()
            .filter(|it| report.has_baseline && !it.known)
            .count();
        let counts = [(new, "new"), (subject.fixed.len(), "fixed")]
            .into_iter()
            .filter(|(number, _)| *number > 0);
        let turn = match subject.earlier_verdict {
            None => report.has_baseline.then(|| "not in the baseline".into()),
            Some(earlier) => {
                (earlier != subject.verdict).then(|| format!("was {}", earlier.name()))
            }
        };
        let change = Vec::from_iter(
            turn.into_iter()
                .chain(counts.map(|(number, word)| format!("{number} {word}"))),
        );
        let aids = subject
            .equipment
            .iter()
            .cloned()
            .chain((!subject.mocked.is_empty()).then(|| "mocks".into()));
        let how = match (&subject.lacks, list(aids)) {
            (Some(what), _) => format!("lacks {what}"),
            (None, aids) if aids.is_empty() => aids,
            (None, aids) => format!("with {aids}"),
        };
        let failures = Level::ALL.map(|level| failed().filter(|it| it.level == level).count());
        Self {
            name: &subject.name,
            verdict: subject.verdict,
            failures,
            how,
            change: change.join(", "),
            new,
        }
    }
}
