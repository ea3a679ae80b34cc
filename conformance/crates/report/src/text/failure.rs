//! One failure or obstacle, with its evidence.

use ocfkit_findings::{Finding, Level, Obstacle, ReportedStep};
use ocfkit_source::text::printable;

use super::excerpt::render_excerpt;
use crate::style::{self, BAD, BOLD, DIM, paint, wrap};
use crate::wording::{Fact, finding_facts, group_by_cause, step_line};

const MAX_SHOWN_STEPS: usize = 10;
/// Unless verbose, only so many of the last steps show their output.
const STEPS_WITH_OUTPUT: usize = 2;
const MAX_SHOWN_ALIKE: usize = 10;
/// The column at which the text after a label begins.
const INDENT: usize = 12;

pub fn render_obstacle(obstacle: &Obstacle) -> String {
    let label = paint(BAD, "not judged:");
    let mut lines = vec![format!("{label} {}", wrap(&obstacle.message, INDENT))];
    if let Some(location) = &obstacle.location {
        lines.push(render_excerpt(location, Level::Must));
    }
    if !obstacle.calls.is_empty() {
        lines.push(labelled("calls", &render_all_steps(&obstacle.calls)));
    }
    lines.join("\n")
}

/// One block for each cause: its first failure in full, and the ids of the others.
pub fn render_grouped(failures: Vec<&Finding>) -> Vec<String> {
    let mut blocks = Vec::new();
    for group in group_by_cause(failures) {
        let mut block = render_finding(group.first, false);
        if !group.alike.is_empty() {
            block.push('\n');
            block += &labelled("alike", &render_ids(&group.alike));
        }
        blocks.push(block);
    }
    blocks
}

/// A failure in full, with colours.
pub fn render_finding(failure: &Finding, verbose: bool) -> String {
    let level = paint(style::level_style(failure.level), failure.level.name());
    let rule = paint(BOLD, &format!("[{}]", failure.rule));
    let status = if failure.known {
        " (in the baseline)"
    } else {
        ""
    };
    let mut lines = vec![
        format!("{level} {rule}{status}"),
        format!("  {}", wrap(&failure.message, 2)),
    ];
    if let Some(location) = &failure.location {
        lines.push(render_excerpt(location, failure.level));
    }

    // A flaw in a file explains itself, and there can be hundreds of them.
    let is_brief = !verbose && failure.location.is_some() && failure.calls.is_empty();
    for Fact { label, text } in finding_facts(failure) {
        let is_needless = match label {
            Fact::SOURCE => is_brief,
            Fact::SEEN => failure.message.ends_with(&text),
            _ => false,
        };
        if !is_needless {
            lines.push(format!("{}{}", label_column(label), wrap(&text, INDENT)));
        }
    }
    if !failure.calls.is_empty() {
        let steps = if verbose {
            render_all_steps(&failure.calls)
        } else {
            render_last_steps(&failure.calls)
        };
        lines.push(labelled("calls", &steps));
    }
    if !is_brief && let Some(command) = &failure.repeat_command {
        lines.push(labelled("repeat", &printable(command)));
    }
    lines.join("\n")
}

fn label_column(label: &str) -> String {
    let width = INDENT - 2;
    format!("  {}", paint(DIM, &format!("{label:<width$}")))
}

/// The text beside a label, with its further lines indented to match.
fn labelled(label: &str, text: &str) -> String {
    let line_break = format!("\n{}", " ".repeat(INDENT));
    label_column(label) + &text.replace('\n', &line_break)
}

fn render_ids(failures: &[&Finding]) -> String {
    let shown = failures.iter().take(MAX_SHOWN_ALIKE);
    let mut lines: Vec<String> = shown
        .map(|failure| printable(failure.id.as_str()))
        .collect();
    let hidden_count = failures.len() - lines.len();
    if hidden_count > 0 {
        lines.push(format!("({hidden_count} more; --verbose shows all)"));
    }
    lines.join("\n")
}

fn render_all_steps(steps: &[ReportedStep]) -> String {
    let mut lines = Vec::new();
    for step in steps {
        lines.push(printable(&step_line(step)));
        lines.extend(output_lines(step));
    }
    lines.join("\n")
}

/// The steps that led up to a failure, without the notifications that went well on the way.
fn render_last_steps(steps: &[ReportedStep]) -> String {
    let mut relevant = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let is_last = index + 1 == steps.len();
        if is_last || !is_successful_notification(step) {
            relevant.push(step);
        }
    }

    let mut lines = Vec::new();
    let hidden_count = relevant.len().saturating_sub(MAX_SHOWN_STEPS);
    if hidden_count > 0 {
        lines.push(paint(
            DIM,
            &format!("({hidden_count} before these; --verbose shows all)"),
        ));
    }
    for (index, step) in relevant.iter().enumerate().skip(hidden_count) {
        lines.push(printable(&step_line(step)));
        if index + STEPS_WITH_OUTPUT >= relevant.len() {
            lines.extend(output_lines(step));
        }
    }
    lines.join("\n")
}

fn is_successful_notification(step: &ReportedStep) -> bool {
    step.action.starts_with("notify") && step.code == Some(0)
}

fn output_lines(step: &ReportedStep) -> impl Iterator<Item = String> {
    step.output
        .lines()
        .map(|line| paint(DIM, &format!("  | {line}")))
}
