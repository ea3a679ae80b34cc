//! The report for a terminal.

use std::collections::BTreeSet;

use ocfkit_findings::{
    Finding, LeftOut, Level, MatrixCell, OWN_TEST, Obstacle, Outcome, Report, ReportedStep,
    Subject, TimelineEvent, Verdict,
};
use ocfkit_ocf::State;
use ocfkit_source::document::SourceLocation;
use ocfkit_source::text::{count, printable};

use crate::roster::Row;
use crate::style::{self, BAD, BOLD, DIM, GOOD, PLAIN, paint, wrap};
use crate::wording::{
    Rendering, TALLIES, all_answered_for, by_cause, circumstances, failures, legend, nearby,
    particulars, step_line, tally,
};

const SHOWN_STEPS: usize = 10;
const SHOWN_ALIKE: usize = 10;
/// The column at which a finding's particulars begin.
const INDENT: usize = 12;

pub fn render(rendering: &Rendering) -> String {
    let subjects = &rendering.report.subjects;
    let verbose = rendering.verbose;
    let alone = subjects.len() == 1;
    let mut blocks = Vec::new();
    let is_distribution = rendering.report.is_distribution;
    for subject in subjects {
        if is_distribution && !verbose {
            let news = news(subject, rendering.deny);
            blocks.extend(
                (!news.is_empty())
                    .then(|| paint(BOLD.underline(), &subject.name))
                    .into_iter()
                    .chain(news),
            );
            continue;
        }
        let was_driven =
            !subject.matrix.is_empty() || !subject.timeline.is_empty() || subject.calls > 1;
        let has_news = subject.obstacle.is_some()
            || !subject.fixed.is_empty()
            || !subject.notes.is_empty()
            || subject.with(Outcome::Fail).any(|finding| !finding.known);
        if alone || was_driven || has_news || verbose {
            blocks.push(paint(BOLD.underline(), &subject.name));
            blocks.extend(body(subject, verbose, alone || was_driven));
            blocks.extend((!alone && was_driven).then(|| verdict(subject)));
        }
    }
    blocks.extend(is_distribution.then(|| table(rendering.report)));
    let omissions = LeftOut::summarise(&rendering.report.left_out, verbose)
        .into_iter()
        .map(|line| wrap(&line, 2));
    blocks.push(Vec::from_iter(omissions).join("\n"));
    let releases = all_answered_for(rendering.report)
        .into_iter()
        .map(|line| wrap(&line, 0) + "\n");
    blocks.push(String::from_iter(releases) + &tallies(subjects));
    blocks.push(match &subjects[..] {
        [subject] => verdict(subject),
        _ => verdicts(subjects),
    });
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn body(subject: &Subject, verbose: bool, with_skips: bool) -> Vec<String> {
    let mut blocks = vec![
        matrix(subject),
        subject
            .timeline
            .iter()
            .map(event)
            .collect::<Vec<_>>()
            .join("\n"),
    ];
    blocks.push(writes(subject));
    blocks.extend(subject.obstacle.as_ref().map(obstacle));
    let (fresh, old): (Vec<&Finding>, Vec<&Finding>) = failures(subject)
        .into_iter()
        .partition(|it| verbose || (it.outcome == Outcome::Fail && !it.known));
    blocks.extend(findings(fresh, verbose));
    let line = |label: &str, style, text: String| {
        format!(
            "{} {}",
            paint(style, &format!("{label:<7}")),
            wrap(&text, 8)
        )
    };
    let mut lines: Vec<String> = circumstances(subject)
        .into_iter()
        .map(|(label, text)| line(label, BOLD, text))
        .collect();
    lines.extend(
        subject
            .notes
            .iter()
            .map(|note| line("note", BOLD, note.clone())),
    );
    lines.extend(
        subject
            .disturbances
            .iter()
            .filter(|_| verbose)
            .map(|id| line("tried", DIM, id.clone())),
    );
    lines.extend(old.iter().map(|it| match &it.waiver {
        Some(reason) => line(
            "waived",
            DIM,
            format!("{}: {} ({reason})", it.rule, it.message),
        ),
        None => line("known", DIM, format!("{}: {}", it.rule, it.message)),
    }));
    lines.extend(
        subject
            .fixed
            .iter()
            .map(|it| line("fixed", GOOD, format!("{}: {}", it.rule, it.message))),
    );
    let passes = subject
        .with(Outcome::Pass)
        .filter(|it| verbose || it.rule == OWN_TEST.name);
    lines.extend(passes.map(|it| line("passed", GOOD, format!("{}: {}", it.rule, it.message))));
    let skips: Vec<&Finding> = subject
        .with(Outcome::Skip)
        .filter(|it| verbose || (with_skips && !it.inapplicable && it.unjudged.is_none()))
        .collect();
    let mut seen = BTreeSet::new();
    for reason in skips
        .iter()
        .map(|it| &it.message)
        .filter(|reason| seen.insert(*reason))
    {
        let names: Vec<&str> = skips
            .iter()
            .filter(|it| it.message == *reason)
            .map(|it| it.rule.as_str())
            .collect();
        let names = Vec::from_iter(BTreeSet::from_iter(names));
        let names = if names.len() > 4 && !verbose {
            count(names.len(), "rule")
        } else {
            names.join(", ")
        };
        lines.push(line("skipped", DIM, format!("{names}: {reason}")));
    }
    blocks.push(lines.join("\n"));
    blocks
}

/// Of one agent among many, only what fails the run.
fn news(subject: &Subject, deny: Level) -> Vec<String> {
    let counted = failures(subject)
        .into_iter()
        .filter(|it| it.counts_at(deny))
        .collect();
    subject
        .obstacle
        .iter()
        .map(obstacle)
        .chain(findings(counted, false))
        .collect()
}

fn obstacle(obstacle: &Obstacle) -> String {
    let calls =
        (!obstacle.calls.is_empty()).then(|| labelled("calls", &steps(&obstacle.calls, true)));
    let calls = calls.map(|calls| format!("\n{calls}")).unwrap_or_default();
    let place = obstacle
        .place
        .as_ref()
        .map(|it| format!("\n{}", snippet(it, Level::Must)))
        .unwrap_or_default();
    format!(
        "{} {}{place}{calls}",
        paint(BAD, "not judged:"),
        wrap(&obstacle.message, INDENT)
    )
}

fn findings(failures: Vec<&Finding>, verbose: bool) -> Vec<String> {
    if verbose {
        return failures
            .iter()
            .map(|failure| finding(failure, true))
            .collect();
    }
    by_cause(failures)
        .iter()
        .map(|group| finding(group[0], false) + &alike(&group[1..]))
        .collect()
}

fn table(report: &Report) -> String {
    let rows = Vec::from_iter(
        report
            .subjects
            .iter()
            .map(|subject| Row::of(subject, report)),
    );
    let width = rows
        .iter()
        .map(|row| row.name.chars().count())
        .max()
        .unwrap_or(0);
    let line = |row: &Row| {
        let verdict = paint(
            style::of_verdict(row.verdict),
            &format!("{:<13}", row.verdict.name()),
        );
        let [must, should, _] = row.failures.map(|number| {
            if number > 0 {
                number.to_string()
            } else {
                "-".into()
            }
        });
        let remark = Vec::from_iter(
            [&*row.change, &*row.how]
                .into_iter()
                .filter(|it| !it.is_empty()),
        )
        .join("; ");
        format!(
            "{:<width$}  {verdict} {must:>4} {should:>6}  {}",
            printable(row.name),
            printable(&remark)
        )
    };
    let heading = paint(DIM, &format!("{:<width$}  {:<13} must should", "", ""));
    Vec::from_iter(
        [heading]
            .into_iter()
            .chain(rows.iter().map(|row| line(row).trim_end().into())),
    )
    .join("\n")
}

fn matrix(subject: &Subject) -> String {
    let states: BTreeSet<State> = subject.matrix.iter().map(|cell| cell.state).collect();
    let mut actions: Vec<&str> = subject
        .matrix
        .iter()
        .map(|cell| cell.action.as_str())
        .collect();
    actions.dedup();
    let first = actions.iter().map(|action| action.len()).max().unwrap_or(0) + 2;
    let heads: String = states.iter().map(|state| format!("{state:<12}")).collect();
    let mut lines = vec![format!("  {:first$}{}", "", paint(DIM, heads.trim_end()))];
    for action in &actions {
        let show = |state: &State| {
            let (style, text) = match subject
                .matrix
                .iter()
                .find(|cell| cell.action == *action && cell.state == *state)
            {
                None => (DIM, "-".into()),
                Some(MatrixCell {
                    failed: Some(level),
                    results,
                    ..
                }) => (
                    style::of_level(*level),
                    format!("{} {}", results.join("/"), level.name()),
                ),
                Some(cell) => (PLAIN, cell.results.join("/")),
            };
            paint(style, &text) + &" ".repeat(12_usize.saturating_sub(text.len()).max(1))
        };
        lines.push(format!(
            "  {action:first$}{}",
            states.iter().map(show).collect::<String>().trim_end()
        ));
    }
    lines.extend(
        legend(subject)
            .iter()
            .map(|line| paint(DIM, &format!("  {}", wrap(line, 2)))),
    );
    if actions.is_empty() {
        String::new()
    } else {
        lines.join("\n")
    }
}

fn writes(subject: &Subject) -> String {
    let row = |(index, [story, acknowledged, lost, outage]): (usize, [String; 4])| {
        let style = if index == 0 { DIM } else { PLAIN };
        paint(
            style,
            &format!("  {story:<24}{acknowledged:>13}{lost:>7}{outage:>16}"),
        )
    };
    Vec::from_iter(
        super::wording::chapters(subject)
            .into_iter()
            .enumerate()
            .map(row),
    )
    .join("\n")
}

pub fn event(event: &TimelineEvent) -> String {
    let style = match event.kind.as_str() {
        _ if event.bad => BAD,
        "step" => BOLD,
        "score" => DIM,
        _ => PLAIN,
    };
    let time = paint(DIM, &format!("{:5.1}s", event.seconds));
    format!(
        "  {time} {:<3} {}",
        printable(&event.node),
        paint(style, &event.text)
    )
}

fn labelled(label: &str, text: &str) -> String {
    format!(
        "  {}{}",
        paint(DIM, &format!("{label:<0$}", INDENT - 2)),
        text.replace('\n', &format!("\n{:INDENT$}", ""))
    )
}

pub fn finding(finding: &Finding, verbose: bool) -> String {
    let status = if finding.known {
        " (in the baseline)"
    } else {
        ""
    };
    let level = paint(style::of_level(finding.level), finding.level.name());
    let head = format!(
        "{level} {}{status}",
        paint(BOLD, &format!("[{}]", finding.rule))
    );
    let mut lines = vec![format!("{head}\n  {}", wrap(&finding.message, 2))];
    lines.extend(
        finding
            .place
            .as_ref()
            .map(|place| snippet(place, finding.level)),
    );
    // A finding at a place explains itself, and there can be hundreds of them.
    let is_repeated = finding
        .seen
        .as_ref()
        .is_some_and(|seen| finding.message.ends_with(seen));
    let wanted = |label: &str| match label {
        "source" => verbose || finding.place.is_none() || !finding.calls.is_empty(),
        "seen" => !is_repeated,
        _ => true,
    };
    for (label, value) in particulars(finding)
        .into_iter()
        .filter(|(label, _)| wanted(label))
    {
        lines.push(labelled(
            label,
            &wrap(&value, INDENT).replace(&format!("\n{:INDENT$}", ""), "\n"),
        ));
    }
    lines.extend(
        (!finding.calls.is_empty()).then(|| labelled("calls", &steps(&finding.calls, verbose))),
    );
    let repeat = finding
        .repeat
        .iter()
        .filter(|_| verbose || finding.place.is_none() || !finding.calls.is_empty());
    lines.extend(repeat.map(|command| labelled("repeat", &printable(command))));
    lines.join("\n")
}

/// The failures that seem to have the cause of the one before them.
fn alike(failures: &[&Finding]) -> String {
    let mut ids: Vec<String> = failures
        .iter()
        .take(SHOWN_ALIKE)
        .map(|it| printable(&it.id))
        .collect();
    if failures.len() > SHOWN_ALIKE {
        ids.push(format!(
            "({} more; --verbose shows all)",
            failures.len() - SHOWN_ALIKE
        ));
    }
    if ids.is_empty() {
        String::new()
    } else {
        format!("\n{}", labelled("alike", &ids.join("\n")))
    }
}

fn snippet(place: &SourceLocation, level: Level) -> String {
    let (from, to) = place.mark;
    let indent = place
        .excerpt
        .chars()
        .take(from)
        .take_while(|c| *c == ' ')
        .count();
    let number = place.line.to_string();
    let in_file = format!("{}:{number}:{}", nearby(&place.file), place.column);
    let origin = if place.generated {
        format!("line {number} of the metadata")
    } else {
        in_file
    };
    let marks = format!(
        "{}{}",
        " ".repeat(from - indent),
        "^".repeat(to.saturating_sub(from).max(1))
    );
    let marks = place
        .remark
        .iter()
        .fold(marks, |marks, remark| format!("{marks} {remark}"));
    let gutter = |label: &str| paint(DIM, &format!("  {label:>0$} | ", number.len()));
    let excerpt = printable(place.excerpt[indent..].trim_end());
    let origin = paint(DIM, &format!("  at {origin}"));
    let marks = paint(style::of_level(level), &marks);
    format!(
        "{origin}\n{}{excerpt}\n{}{marks}",
        gutter(&number),
        gutter("")
    )
}

fn steps(steps: &[ReportedStep], all: bool) -> String {
    let is_routine = |(index, step): &(usize, &ReportedStep)| {
        step.action.starts_with("notify") && step.code == Some(0) && index + 1 < steps.len()
    };
    let shown: Vec<&ReportedStep> = steps
        .iter()
        .enumerate()
        .filter(|it| all || !is_routine(it))
        .map(|(_, step)| step)
        .collect();
    let left_out = if all {
        0
    } else {
        shown.len().saturating_sub(SHOWN_STEPS)
    };
    let mut lines: Vec<String> = (left_out > 0)
        .then(|| {
            paint(
                DIM,
                &format!("({left_out} before these; --verbose shows all)"),
            )
        })
        .into_iter()
        .collect();
    for (index, step) in shown.iter().enumerate().skip(left_out) {
        lines.push(printable(&step_line(step)));
        if all || index + 2 >= shown.len() {
            lines.extend(
                step.output
                    .lines()
                    .map(|line| paint(DIM, &format!("  | {line}"))),
            );
        }
    }
    lines.join("\n")
}

fn tallies(subjects: &[Subject]) -> String {
    let line = |level: Level| {
        let counts = tally(subjects.iter().flat_map(|subject| &subject.results), level);
        let parts = counts.iter().zip(TALLIES).enumerate();
        let shown: Vec<String> = parts
            .filter(|(place, (number, _))| **number > 0 || *place < 3)
            .map(|(_, (number, word))| format!("{number} {word}"))
            .collect();
        let style = if counts[1] > 0 {
            style::of_level(level)
        } else {
            PLAIN
        };
        (counts.iter().sum::<usize>() > 0).then(|| {
            format!(
                "{} {}",
                paint(style, &format!("{:<7}", level.name())),
                shown.join(", ")
            )
        })
    };
    Level::ALL
        .into_iter()
        .filter_map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

fn known_remark(subjects: &[Subject]) -> String {
    let failures = || {
        subjects
            .iter()
            .flat_map(|subject| subject.with(Outcome::Fail))
    };
    match failures().filter(|finding| finding.known).count() {
        0 => String::new(),
        known => format!(
            "; {}, {known} in the baseline",
            count(failures().count() - known, "new failure")
        ),
    }
}

fn verdict(subject: &Subject) -> String {
    let effort = match subject.calls {
        0 | 1 => String::new(),
        calls => format!(" ({calls} calls in {:.1}s)", subject.seconds),
    };
    let known = known_remark(std::slice::from_ref(subject));
    let verdict = paint(style::of_verdict(subject.verdict), subject.verdict.name());
    format!("{}: {verdict}{effort}{known}", printable(&subject.name))
}

fn verdicts(subjects: &[Subject]) -> String {
    let part = |verdict: Verdict| {
        let number = subjects
            .iter()
            .filter(|subject| subject.verdict == verdict)
            .count();
        let with = if verdict == Verdict::Warnings {
            "with "
        } else {
            ""
        };
        (number > 0).then(|| {
            paint(
                style::of_verdict(verdict),
                &format!("{number} {with}{}", verdict.name()),
            )
        })
    };
    let parts: Vec<String> = [
        Verdict::Conformant,
        Verdict::Warnings,
        Verdict::Nonconformant,
        Verdict::Incomplete,
        Verdict::Linted,
    ]
    .into_iter()
    .filter_map(part)
    .collect();
    format!(
        "{} checked: {}{}",
        subjects.len(),
        parts.join(", "),
        known_remark(subjects)
    )
}
