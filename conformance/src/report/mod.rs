//! One report, in the form that each kind of reader wants.

mod html;
mod junit;
mod markdown;
mod sarif;
pub mod style;
pub mod text;

use anyhow::Result;

use crate::finding::{Finding, Level, Outcome, Report, RuleInfo, Step, Subject};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
}

pub struct Rendering<'a> {
    pub report: &'a Report,
    pub rules: &'a [&'a RuleInfo],
    /// The mildest level that fails the run.
    pub deny: Level,
    pub verbose: bool,
}

impl Rendering<'_> {
    /// Text comes with colours, which the writer strips where they do not belong.
    pub fn render(&self, format: Format) -> Result<String> {
        Ok(match format {
            Format::Text => text::render(self),
            Format::Json => serde_json::to_string_pretty(self.report)? + "\n",
            Format::Junit => junit::render(self),
            Format::Sarif => serde_json::to_string_pretty(&sarif::render(self))? + "\n",
            Format::Markdown => markdown::render(self),
            Format::Html => html::render(self)?,
        })
    }

    fn counts_against(&self, finding: &Finding) -> bool {
        finding.outcome == Outcome::Fail && finding.level <= self.deny && !finding.known
    }
}

/// Failed and waived results, the gravest first.
fn failures(subject: &Subject) -> Vec<&Finding> {
    let mut all: Vec<&Finding> = subject.with(Outcome::Fail).chain(subject.with(Outcome::Waived)).collect();
    all.sort_by_key(|finding| (finding.outcome == Outcome::Waived, finding.known, finding.level));
    all
}

/// How many results of a level have each outcome.
fn tally<'a>(results: impl IntoIterator<Item = &'a Finding>, level: Level) -> [usize; 5] {
    let mut counts = [0; 5];
    for finding in results.into_iter().filter(|finding| finding.level == level) {
        counts[if finding.inapplicable { 4 } else { finding.outcome as usize }] += 1;
    }
    counts
}

fn step_line(step: &Step) -> String {
    let reason = step.exit_reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    if step.result.is_empty() {
        format!("({})", step.action)
    } else {
        format!("{} -> {}{reason}", step.action, step.result)
    }
}

/// A finding's particulars, each with its label.
fn particulars(finding: &Finding) -> Vec<(&'static str, &str)> {
    let all = [
        ("expected", &finding.expected),
        ("seen", &finding.seen),
        ("then", &finding.consequence),
        ("source", &finding.authority),
        ("waived", &finding.waiver),
    ];
    all.into_iter().filter_map(|(label, value)| Some((label, value.as_deref()?))).collect()
}

/// All about a finding, as plain lines.
fn details(finding: &Finding) -> String {
    let mut lines: Vec<String> =
        finding.place.iter().map(|place| format!("{}:{}: {}", place.file, place.line, place.excerpt.trim())).collect();
    lines.extend(particulars(finding).into_iter().map(|(label, value)| format!("{label}: {value}")));
    lines.push(transcript(&finding.calls));
    lines.extend(finding.repeat.iter().map(|command| format!("repeat: {command}")));
    lines.retain(|line| !line.is_empty());
    crate::text::printable(&lines.join("\n"))
}

fn transcript(steps: &[Step]) -> String {
    let lines = steps
        .iter()
        .flat_map(|step| [step_line(step)].into_iter().chain(step.output.lines().map(|line| format!("  | {line}"))));
    lines.collect::<Vec<_>>().join("\n")
}

fn timeline(subject: &Subject) -> String {
    subject.timeline.iter().map(|event| format!("{:6.1}s {:<4} {}\n", event.seconds, event.node, event.text)).collect()
}
