//! Markdown, for a CI job's summary.

use ocfkit_findings::{Finding, LeftOut, Level, Outcome, Subject, Verdict};
use ocfkit_source::text::{list, printable};

use crate::wording::{
    Rendering, all_answered_for, by_cause, circumstances, details, failures, passed_tests,
    timeline, transcript,
};

pub fn render(rendering: &Rendering) -> String {
    let subjects = &rendering.report.subjects;
    let (noisy, quiet): (Vec<&Subject>, Vec<&Subject>) = subjects.iter().partition(|subject| {
        subjects.len() <= 20
            || subject.verdict != Verdict::Conformant
            || !subject.fixed.is_empty()
            || !failures(subject).is_empty()
    });
    let mut page = format!(
        "## ocfkit {}\n\n{}| Subject | Verdict | Must | Should | Advice | Skipped |\n|---|---|--:|--:|--:|--:|\n",
        rendering.report.command,
        String::from_iter(
            all_answered_for(rendering.report)
                .iter()
                .map(|line| inline(line) + "\n\n")
        )
    );
    for subject in &noisy {
        let [must, should, advice] = Level::ALL.map(|level| {
            subject
                .with(Outcome::Fail)
                .filter(|finding| finding.level == level)
                .count()
        });
        let skipped = subject
            .with(Outcome::Skip)
            .filter(|finding| !finding.inapplicable)
            .count();
        let name = inline(&subject.name);
        let verdict = subject.verdict.name();
        page += &format!("| {name} | {verdict} | {must} | {should} | {advice} | {skipped} |\n");
    }
    if !quiet.is_empty() {
        page += &format!("| {} more | conformant | 0 | 0 | 0 | |\n", quiet.len());
    }
    for sentence in LeftOut::summarise(&rendering.report.left_out, false) {
        page += &format!("\n{}\n", inline(&sentence));
    }
    for subject in noisy {
        let obstacle = subject
            .obstacle
            .iter()
            .map(|it| (inline(&it.message), block(&transcript(&it.calls))));
        let mut items: Vec<String> = obstacle
            .map(|(why, calls)| format!("- **not judged**: {why}\n{calls}"))
            .collect();
        items.extend(
            by_cause(failures(subject))
                .iter()
                .map(|group| item(group[0], &group[1..])),
        );
        let fixed = |finding: &Finding| {
            format!(
                "- **fixed** {}: {}\n",
                inline(&finding.rule),
                inline(&finding.message)
            )
        };
        items.extend(subject.fixed.iter().map(fixed));
        items.extend(
            passed_tests(subject)
                .map(|it| format!("- **passed** `{}`: {}\n", it.rule, inline(&it.key))),
        );
        items.extend(
            circumstances(subject)
                .iter()
                .map(|(label, text)| format!("- {label}: {}\n", inline(text))),
        );
        if !items.is_empty() {
            page += &format!(
                "\n### {}\n\n{}{}",
                inline(&subject.name),
                items.concat(),
                block(&timeline(subject))
            );
        }
    }
    page
}

fn item(finding: &Finding, alike: &[&Finding]) -> String {
    let status = match finding.outcome {
        Outcome::Waived => " (waived)",
        _ if finding.known => " (in the baseline)",
        _ => "",
    };
    let mut more = if status.is_empty() {
        block(&details(finding))
    } else {
        String::new()
    };
    if !alike.is_empty() {
        more += &format!(
            "  - alike: {}\n",
            inline(&list(alike.iter().map(|it| &it.id)))
        );
    }
    format!(
        "- **{}** `{}`{status}: {}\n{more}",
        finding.level.name(),
        finding.rule,
        inline(&finding.message)
    )
}

fn inline(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".into(),
        '<' => "&lt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '!' | '$' | '@' | '>' => {
            format!("\\{c}")
        }
        _ => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// An indented code block inside a list item, which nothing in the text can end.
fn block(text: &str) -> String {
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
