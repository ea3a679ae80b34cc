//! Puts the whole text together, from blocks with an empty line between them.

use ocfkit_findings::{FileListing, LeftOutFile, Level, Outcome, Subject};

use super::failure::{render_grouped, render_obstacle};
use super::subject::{SubjectOptions, render_subject};
use super::summary::{subject_table, tally_lines, verdict_counts, verdict_line};
use crate::Rendering;
use crate::style::{BOLD, paint, wrap};
use crate::wording::{release_sentences, sorted_failures};

pub fn render(rendering: &Rendering) -> String {
    let report = rendering.report;
    let mut blocks = Vec::new();
    for subject in &report.subjects {
        if report.is_distribution && !rendering.verbose {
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
    };
    let mut blocks = vec![heading(subject)];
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
