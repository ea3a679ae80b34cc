//! The section about one subject.

use std::collections::{BTreeSet, HashSet};

use anstyle::Style;
use ocfkit_findings::{
    EventKind, Finding, Level, MatrixCell, OWN_TEST, Outcome, Subject, TimelineEvent,
};
use ocfkit_source::text::{count, printable};

use super::failure::{render_finding, render_grouped, render_obstacle};
use crate::style::{self, BAD, BOLD, DIM, GOOD, PLAIN, paint, wrap};
use crate::wording::{Fact, matrix_legend, sorted_failures, subject_facts, writes_table};

const CELL_WIDTH: usize = 12;
const LABEL_WIDTH: usize = 7;
/// More rules that were skipped for one reason are only counted.
const MAX_NAMED_SKIPS: usize = 4;

#[derive(Clone, Copy)]
pub struct SubjectOptions {
    pub verbose: bool,
    /// Whether to list the rules that apply and were left out, even if not verbose.
    pub shows_skips: bool,
    pub folds_advice: bool,
    /// Whether to leave out the matrix, and the failures that an earlier commit has too.
    pub shows_only_news: bool,
}

/// The blocks of the section, of which some may be empty.
pub fn render_subject(subject: &Subject, options: SubjectOptions) -> Vec<String> {
    let mut blocks = vec![render_timeline(subject), render_writes(subject)];
    blocks.extend(subject.obstacle.as_ref().map(render_obstacle));

    let mut failures = sorted_failures(subject);
    failures.retain(|failure| !(options.shows_only_news && failure.known));
    let is_folded = |failure: &mut &Finding| {
        options.folds_advice && failure.level == Level::Advice && !failure.is_accepted()
    };
    let advice: Vec<&Finding> = failures.extract_if(.., is_folded).collect();
    let (in_full, in_one_line): (Vec<&Finding>, Vec<&Finding>) = failures
        .into_iter()
        .partition(|failure| options.verbose || !failure.is_accepted());
    if options.verbose {
        blocks.extend(in_full.iter().map(|failure| render_finding(failure, true)));
    } else {
        blocks.extend(render_grouped(in_full));
    }

    if !options.shows_only_news {
        blocks.push(render_matrix(subject));
    }

    let mut lines = Vec::from_iter(advice_line(&advice));
    lines.extend(fact_lines(subject, options));
    lines.extend(in_one_line.into_iter().map(accepted_line));
    for fixed in &subject.fixed {
        lines.push(labelled_line("fixed", GOOD, &headline(fixed)));
    }
    for pass in subject.results_with(Outcome::Pass) {
        if options.verbose || pass.rule == OWN_TEST.name {
            lines.push(labelled_line("passed", GOOD, &headline(pass)));
        }
    }
    lines.extend(skip_lines(subject, options));
    blocks.push(lines.join("\n"));
    blocks
}

fn labelled_line(label: &str, style: Style, text: &str) -> String {
    let label = paint(style, &format!("{label:<LABEL_WIDTH$}"));
    format!("{label} {}", wrap(text, LABEL_WIDTH + 1))
}

fn advice_line(advice: &[&Finding]) -> Option<String> {
    let rules: BTreeSet<&str> = advice.iter().map(|failure| failure.rule.as_str()).collect();
    let text = format!(
        "from {}; --verbose shows it",
        Vec::from_iter(rules).join(", ")
    );
    (!advice.is_empty()).then(|| labelled_line("advice", style::level_style(Level::Advice), &text))
}

fn headline(finding: &Finding) -> String {
    format!("{}: {}", finding.rule, finding.message)
}

fn fact_lines(subject: &Subject, options: SubjectOptions) -> Vec<String> {
    let mut lines = Vec::new();
    for Fact { label, text } in subject_facts(subject) {
        lines.push(labelled_line(label, BOLD, &text));
    }
    for note in &subject.notes {
        lines.push(labelled_line("note", BOLD, note));
    }
    if options.verbose {
        for id in &subject.agent.disturbances {
            lines.push(labelled_line("tried", DIM, id));
        }
    }
    lines
}

/// A failure that a waiver or the baseline covers.
fn accepted_line(failure: &Finding) -> String {
    let text = headline(failure);
    match &failure.waiver {
        Some(reason) => labelled_line("waived", DIM, &format!("{text} ({reason})")),
        None => labelled_line("known", DIM, &text),
    }
}

/// One line for each reason, with the rules that were skipped for it.
fn skip_lines(subject: &Subject, options: SubjectOptions) -> Vec<String> {
    let is_shown = |skip: &&Finding| {
        options.verbose || (options.shows_skips && !skip.inapplicable && skip.unjudged.is_none())
    };
    let skips: Vec<&Finding> = subject
        .results_with(Outcome::Skip)
        .filter(is_shown)
        .collect();
    let mut seen_reasons = HashSet::new();
    let mut lines = Vec::new();
    for reason in skips.iter().map(|skip| &skip.message) {
        if !seen_reasons.insert(reason) {
            continue;
        }
        let rules: BTreeSet<&str> = skips
            .iter()
            .filter(|skip| skip.message == *reason)
            .map(|skip| skip.rule.as_str())
            .collect();
        let rules = if rules.len() > MAX_NAMED_SKIPS && !options.verbose {
            count(rules.len(), "rule")
        } else {
            rules.into_iter().collect::<Vec<_>>().join(", ")
        };
        lines.push(labelled_line("skipped", DIM, &format!("{rules}: {reason}")));
    }
    lines
}

/// A row for each action, and a column for each state.
fn render_matrix(subject: &Subject) -> String {
    let mut actions: Vec<&str> = subject
        .agent
        .matrix
        .iter()
        .map(|cell| cell.action.as_str())
        .collect();
    actions.dedup();
    let Some(longest_action) = actions.iter().map(|action| action.len()).max() else {
        return String::new();
    };
    let action_width = longest_action + 2;
    let states = subject.matrix_states();

    let headings: String = states
        .iter()
        .map(|state| format!("{state:<CELL_WIDTH$}"))
        .collect();
    let mut lines = vec![format!(
        "  {:action_width$}{}",
        "",
        paint(DIM, headings.trim_end())
    )];
    for action in actions {
        let cells: String = states
            .iter()
            .map(|&state| render_cell(subject.matrix_cell(action, state)))
            .collect();
        lines.push(format!("  {action:action_width$}{}", cells.trim_end()));
    }
    for sentence in matrix_legend(subject) {
        lines.push(paint(DIM, &format!("  {}", wrap(&sentence, 2))));
    }
    lines.join("\n")
}

fn render_cell(cell: Option<&MatrixCell>) -> String {
    let Some(cell) = cell else {
        return pad_cell(DIM, "-");
    };
    let results = cell.results.join("/");
    match cell.failed {
        Some(level) => pad_cell(
            style::level_style(level),
            &format!("{results} {}", level.name()),
        ),
        None => pad_cell(PLAIN, &results),
    }
}

/// The padding stays outside the colour, so that a row's end can be trimmed.
fn pad_cell(style: Style, text: &str) -> String {
    let padding = CELL_WIDTH.saturating_sub(text.len()).max(1);
    paint(style, text) + &" ".repeat(padding)
}

fn render_timeline(subject: &Subject) -> String {
    let lines: Vec<String> = subject.cluster.timeline.iter().map(render_event).collect();
    lines.join("\n")
}

fn render_event(event: &TimelineEvent) -> String {
    let style = match event.kind {
        _ if event.is_failure => BAD,
        EventKind::Step => BOLD,
        EventKind::Score => DIM,
        _ => PLAIN,
    };
    let time = paint(DIM, &format!("{:5.1}s", event.seconds));
    let node = printable(&event.node);
    format!("  {time} {node:<3} {}", paint(style, &event.text))
}

fn render_writes(subject: &Subject) -> String {
    let mut lines = Vec::new();
    for [story, acknowledged, lost, outage] in writes_table(subject) {
        let is_heading = lines.is_empty();
        let style = if is_heading { DIM } else { PLAIN };
        let row = format!("  {story:<24}{acknowledged:>13}{lost:>7}{outage:>16}");
        lines.push(paint(style, &row));
    }
    lines.join("\n")
}
