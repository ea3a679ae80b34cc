//! Puts the whole text together, from blocks with an empty line between them.

use ocfkit_findings::{FileListing, LeftOutFile, Level, Outcome, Subject};

use ocfkit_source::text::printable;

use super::failure::{render_grouped, render_obstacle};
use super::subject::{SubjectOptions, render_subject};
use super::summary::{subject_table, tally_lines, verdict_counts, verdict_line};
use crate::Rendering;
use crate::causes::Causes;
use crate::style::{self, BOLD, DIM, paint, wrap};
use crate::wording::{release_sentences, sorted_failures};

const CAUSE_INDENT: usize = 10;

pub fn render(rendering: &Rendering) -> String {
    let report = rendering.report;
    let mut blocks = Vec::new();
    if let Some(revision) = &report.since
        && report.subjects.is_empty()
    {
        return format!("No agent has changed since {}.\n", printable(revision));
    }
    for subject in &report.subjects {
        if report.is_distribution && report.since.is_none() && !rendering.verbose {
            blocks.extend(brief_section(subject, rendering.deny));
        } else {
            blocks.extend(full_section(subject, rendering));
        }
    }
    if report.is_distribution {
        blocks.push(subject_table(report));
    }

    let listing = if rendering.verbose {
        FileListing::All
    } else {
        FileListing::FirstFew
    };
    let left_out = LeftOutFile::summarise(&report.left_out, listing);
    let left_out: Vec<String> = left_out.iter().map(|line| wrap(line, 2)).collect();
    blocks.push(left_out.join("\n"));

    let releases: String = release_sentences(report)
        .iter()
        .map(|line| wrap(line, 0) + "\n")
        .collect();
    blocks.push(releases + &tally_lines(report));
    blocks.push(match &report.subjects[..] {
        [subject] => verdict_line(subject),
        _ => verdict_counts(report),
    });
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn heading(subject: &Subject) -> String {
    paint(BOLD.underline(), &subject.name)
}

/// The verdict, and the worst causes.
fn opening(subject: &Subject) -> String {
    let verdict = paint(
        style::verdict_style(subject.verdict),
        subject.verdict.name(),
    );
    let causes = Causes::of(subject);
    if causes.worst.is_empty() {
        let is_known = subject.results.iter().any(|finding| finding.known);
        let remark = if is_known { ", with no new cause" } else { "" };
        return format!("{}: {verdict}{remark}", heading(subject));
    }
    let mut lines = vec![
        format!(
            "{}: {verdict}, with {}",
            heading(subject),
            causes.describe_count()
        ),
        String::new(),
    ];
    for cause in &causes.worst {
        let level = paint(
            style::level_style(cause.level),
            &format!("{:<6}", cause.level.name()),
        );
        lines.push(format!("  {level}  {}", wrap(cause.message, CAUSE_INDENT)));
        let remark = cause.remark();
        if !remark.is_empty() {
            lines.push(format!(
                "{:CAUSE_INDENT$}{}",
                "",
                paint(DIM, &wrap(&remark, CAUSE_INDENT))
            ));
        }
    }
    if causes.more > 0 {
        lines.push(format!("  and {} more, below", causes.more));
    }
    lines.join("\n")
}

/// For one agent of a distribution: only what fails the run.
fn brief_section(subject: &Subject, deny: Level) -> Vec<String> {
    let mut failures = sorted_failures(subject);
    failures.retain(|failure| failure.counts_at(deny));
    if subject.obstacle.is_none() && failures.is_empty() {
        return Vec::new();
    }
    let mut blocks = vec![heading(subject)];
    blocks.extend(subject.obstacle.as_ref().map(render_obstacle));
    blocks.extend(render_grouped(failures));
    blocks
}

/// Among several subjects, one that was only linted and has nothing to say gets no section.
fn full_section(subject: &Subject, rendering: &Rendering) -> Vec<String> {
    let is_alone = rendering.report.subjects.len() == 1;
    let was_run = !subject.agent.matrix.is_empty()
        || !subject.cluster.timeline.is_empty()
        || subject.calls > 1;
    if !(is_alone || was_run || has_news(subject) || rendering.verbose) {
        return Vec::new();
    }
    let options = SubjectOptions {
        verbose: rendering.verbose,
        shows_skips: is_alone || was_run,
        folds_advice: rendering.folds_advice && !rendering.verbose,
        shows_only_news: rendering.report.since.is_some() && !rendering.verbose,
    };
    let mut blocks = vec![if was_run {
        opening(subject)
    } else {
        heading(subject)
    }];
    blocks.extend(render_subject(subject, options));
    if was_run && !is_alone {
        blocks.push(verdict_line(subject));
    }
    blocks
}

fn has_news(subject: &Subject) -> bool {
    subject.obstacle.is_some()
        || !subject.fixed.is_empty()
        || !subject.notes.is_empty()
        || subject
            .results_with(Outcome::Fail)
            .any(|failure| !failure.known)
}
