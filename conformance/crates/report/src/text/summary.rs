//! The end of the report: the table of subjects, the tallies and the verdicts.

use ocfkit_findings::{Finding, Level, Outcome, Report, Subject, Verdict};
use ocfkit_source::text::{count, printable};

use crate::style::{self, DIM, PLAIN, paint};
use crate::summary_row::SummaryRow;
use crate::tally::Tally;

const VERDICT_WIDTH: usize = "nonconformant".len();

pub fn subject_table(report: &Report) -> String {
    let name_widths = report
        .subjects
        .iter()
        .map(|subject| subject.name.chars().count());
    let name_width = name_widths.max().unwrap_or(0);
    let heading = format!("{:name_width$}  {:VERDICT_WIDTH$} must should", "", "");
    let mut lines = vec![paint(DIM, &heading)];
    for subject in &report.subjects {
        lines.push(table_line(&SummaryRow::new(subject, report), name_width));
    }
    lines.join("\n")
}

fn table_line(row: &SummaryRow, name_width: usize) -> String {
    let name = printable(row.name);
    let verdict = format!("{:<VERDICT_WIDTH$}", row.verdict.name());
    let verdict = paint(style::verdict_style(row.verdict), &verdict);
    let must = number_or_dash(row.failures.must);
    let should = number_or_dash(row.failures.should);
    let mut remarks = vec![row.change.as_str(), row.environment.as_str()];
    remarks.retain(|remark| !remark.is_empty());
    let remarks = printable(&remarks.join("; "));
    let line = format!("{name:<name_width$}  {verdict} {must:>4} {should:>6}  {remarks}");
    line.trim_end().into()
}

fn number_or_dash(number: usize) -> String {
    if number > 0 {
        number.to_string()
    } else {
        "-".into()
    }
}

/// One line for each level that has results.
pub fn tally_lines(report: &Report) -> String {
    let mut lines = Vec::new();
    for level in Level::ALL {
        let tally = Tally::count(report.results(), level);
        if tally.is_empty() {
            continue;
        }
        let style = if tally.failed > 0 {
            style::level_style(level)
        } else {
            PLAIN
        };
        let label = paint(style, &format!("{:<7}", level.name()));
        lines.push(format!("{label} {}", describe_tally(&tally)));
    }
    lines.join("\n")
}

fn describe_tally(tally: &Tally) -> String {
    let mut text = format!(
        "{} passed, {} failed, {} skipped",
        tally.passed, tally.failed, tally.skipped
    );
    for (number, outcome) in [
        (tally.waived, "waived"),
        (tally.inapplicable, "not applicable"),
        (tally.unjudged, "not judged"),
    ] {
        if number > 0 {
            text += &format!(", {number} {outcome}");
        }
    }
    text
}

pub fn verdict_line(subject: &Subject) -> String {
    let name = printable(&subject.name);
    let verdict = paint(
        style::verdict_style(subject.verdict),
        subject.verdict.name(),
    );
    let effort = match subject.calls {
        0 | 1 => String::new(),
        calls => format!(" ({calls} calls in {:.1}s)", subject.seconds),
    };
    format!(
        "{name}: {verdict}{effort}{}",
        baseline_remark(&subject.results)
    )
}

/// For example, `5 checked: 3 conformant, 2 with warnings`.
pub fn verdict_counts(report: &Report) -> String {
    let mut parts = Vec::new();
    for verdict in Verdict::ALL {
        let text = match report.count_subjects(verdict) {
            0 => continue,
            number if verdict == Verdict::Warnings => format!("{number} with warnings"),
            number => format!("{number} {}", verdict.name()),
        };
        parts.push(paint(style::verdict_style(verdict), &text));
    }
    let remark = baseline_remark(report.results());
    format!(
        "{} checked: {}{remark}",
        report.subjects.len(),
        parts.join(", ")
    )
}

/// How many failures are new, if any are in the baseline.
fn baseline_remark<'a>(results: impl IntoIterator<Item = &'a Finding>) -> String {
    let (known, new): (Vec<&Finding>, Vec<&Finding>) = results
        .into_iter()
        .filter(|finding| finding.outcome == Outcome::Fail)
        .partition(|failure| failure.known);
    if known.is_empty() {
        return String::new();
    }
    format!(
        "; {}, {} in the baseline",
        count(new.len(), "new failure"),
        known.len()
    )
}
