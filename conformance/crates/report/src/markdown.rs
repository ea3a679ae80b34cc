//! Markdown, for a CI job's summary.

use ocfkit_findings::{FileListing, LeftOutFile, OWN_TEST, Outcome, Subject, Verdict};
use ocfkit_source::text::{list, printable};

use crate::Rendering;
use crate::causes::Causes;
use crate::summary_row::FailureCounts;
use crate::wording::{
    Fact, FailureGroup, finding_details, group_by_cause, passed_tests, plain_timeline,
    release_sentences, sorted_failures, subject_facts, transcript,
};

/// In a report of more subjects than this, those with nothing to say share one row.
const MAX_SUBJECTS_IN_FULL: usize = 20;

pub fn render(rendering: &Rendering) -> String {
    let report = rendering.report;
    let is_short = report.subjects.len() <= MAX_SUBJECTS_IN_FULL;
    let shown: Vec<&Subject> = report
        .subjects
        .iter()
        .filter(|subject| is_short || is_noteworthy(subject))
        .collect();

    let mut page = format!("## ocfkit {}\n\n", report.command);
    for sentence in release_sentences(report) {
        page += &format!("{}\n\n", escape(&sentence));
    }
    page += &summary_table(&shown, report.subjects.len() - shown.len());
    for sentence in LeftOutFile::summarise(&report.left_out, FileListing::FirstFew) {
        page += &format!("\n{}\n", escape(&sentence));
    }
    for subject in shown {
        page += &subject_section(subject, rendering);
    }
    page
}

fn is_noteworthy(subject: &Subject) -> bool {
    subject.verdict != Verdict::Conformant
        || !subject.fixed.is_empty()
        || subject.failed_or_waived().next().is_some()
}

fn summary_table(subjects: &[&Subject], hidden_count: usize) -> String {
    let mut table = String::from("| Subject | Verdict | Must | Should | Advice | Skipped |\n");
    table += "|---|---|--:|--:|--:|--:|\n";
    for subject in subjects {
        let name = escape(&subject.name);
        let verdict = subject.verdict.name();
        let FailureCounts {
            must,
            should,
            advice,
        } = FailureCounts::count(subject);
        let skipped = subject.applicable_skips().count();
        table += &format!("| {name} | {verdict} | {must} | {should} | {advice} | {skipped} |\n");
    }
    if hidden_count > 0 {
        table += &format!("| {hidden_count} more | conformant | 0 | 0 | 0 | |\n");
    }
    table
}

/// Empty if there is nothing to list.
fn subject_section(subject: &Subject, rendering: &Rendering) -> String {
    let mut items = String::new();
    if let Some(obstacle) = &subject.obstacle {
        items += &format!("- **not judged**: {}\n", escape(&obstacle.message));
        items += &code_block(&transcript(&obstacle.calls));
    }
    let mut failures = sorted_failures(subject);
    failures.retain(|failure| !(rendering.report.since.is_some() && failure.known));
    let details: String = group_by_cause(failures).iter().map(failure_item).collect();
    items += &cause_items(subject);
    for fixed in &subject.fixed {
        items += &format!(
            "- **fixed** {}: {}\n",
            escape(&fixed.rule),
            escape(&fixed.message)
        );
    }
    for test in passed_tests(subject) {
        items += &format!("- **passed** `{}`: {}\n", OWN_TEST.name, escape(test));
    }
    for Fact { label, text } in subject_facts(subject) {
        items += &format!("- {label}: {}\n", escape(&text));
    }
    if !details.is_empty() {
        items += &format!(
            "\n<details><summary>Each failure, with its calls</summary>\n\n{details}\n</details>\n"
        );
    }
    if items.is_empty() {
        return items;
    }
    let timeline = code_block(&plain_timeline(subject));
    format!("\n### {}\n\n{items}{timeline}", escape(&subject.name))
}

fn cause_items(subject: &Subject) -> String {
    let causes = Causes::of(subject);
    let mut items = String::new();
    for cause in &causes.worst {
        items += &format!("- **{}**: {}", cause.level.name(), escape(cause.message));
        let remark = cause.remark();
        if !remark.is_empty() {
            items += &format!("<br>{}", escape(&remark));
        }
        items.push('\n');
    }
    if causes.more > 0 {
        items += &format!("- and {} more\n", causes.more);
    }
    items
}

fn failure_item(group: &FailureGroup) -> String {
    let failure = group.first;
    let level = failure.level.name();
    let status = match failure.outcome {
        Outcome::Waived => " (waived)",
        _ if failure.known => " (in the baseline)",
        _ => "",
    };
    let message = escape(&failure.message);
    let mut item = format!("- **{level}** `{}`{status}: {message}\n", failure.rule);
    if !failure.is_accepted() {
        item += &code_block(&finding_details(failure));
    }
    if !group.alike.is_empty() {
        let ids = list(group.alike.iter().map(|other| &other.id));
        item += &format!("  - alike: {}\n", escape(&ids));
    }
    item
}

/// The text as one line in which nothing is markup.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '\n' => escaped.push(' '),
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '!' | '$' | '@' | '>' => {
                escaped.extend(['\\', c]);
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

/// An indented code block inside a list item, which nothing in the text can end.
fn code_block(text: &str) -> String {
    let lines: String = printable(text)
        .lines()
        .map(|line| format!("      {line}\n"))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}\n")
    }
}
