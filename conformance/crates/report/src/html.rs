//! One self-contained page, without scripts. This module gathers the data for `page.html`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior};
use ocfkit_findings::{
    Coverage, FileListing, Finding, LeftOutFile, Level, Outcome, Report, RuleInfo, Subject, Verdict,
};
use ocfkit_ocf::State;
use ocfkit_source::text::printable;
use serde_json::{Value, json};

use crate::causes::Causes;
use crate::summary_row::SummaryRow;
use crate::tally::Tally;
use crate::wording::{
    Fact, display_path, finding_facts, matrix_legend, passed_tests, release_sentences,
    sorted_failures, subject_facts, writes_table,
};
use crate::{Rendering, chart};

/// The extension turns escaping on.
const TEMPLATE_NAME: &str = "page.html";

const GRAVEST_FIRST: [Verdict; 5] = [
    Verdict::Nonconformant,
    Verdict::Incomplete,
    Verdict::Warnings,
    Verdict::Conformant,
    Verdict::Linted,
];

pub fn render(rendering: &Rendering) -> Result<String> {
    let context = page_context(rendering);
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_template(TEMPLATE_NAME, include_str!("page.html"))?;
    let template = templates.get_template(TEMPLATE_NAME)?;
    let page = template.render(minijinja::value::Serde(&context))?;
    Ok(printable(&page))
}

fn page_context(rendering: &Rendering) -> Value {
    let report = rendering.report;
    let mut subjects: Vec<&Subject> = report.subjects.iter().collect();
    subjects.sort_by_key(|subject| urgency(subject));

    let rules = applicable_rules(rendering);
    let rule_views: Vec<Value> = rules.iter().map(rule_view).collect();
    let subject_views: Vec<Value> = subjects
        .iter()
        .map(|subject| subject_view(subject, &rules))
        .collect();
    let tallies = Level::ALL
        .map(|level| json!({ "level": level, "counts": Tally::count(report.results(), level) }));
    json!({
        "command": report.command,
        "releases": release_sentences(report),
        "left_out": LeftOutFile::summarise(&report.left_out, FileListing::FirstFew),
        "tallies": tallies,
        "rules": rule_views,
        "shard": report.shard.map(|shard| shard.to_string()),
        "has_baseline": report.has_baseline,
        "verdicts": count_verdicts(report),
        "summary": summary_table(&subjects, report),
        "subjects": subject_views,
    })
}

/// Sorts subjects by their gravest failure. An obstacle ranks with a `must`.
fn urgency(subject: &Subject) -> u8 {
    if subject.obstacle.is_some() {
        return Level::Must as u8;
    }
    subject
        .gravest_failure()
        .map_or(u8::MAX, |level| level as u8)
}

/// The rules that apply to at least one subject.
fn applicable_rules(rendering: &Rendering) -> Vec<RuleInfo> {
    let names: HashSet<&str> = rendering
        .report
        .results()
        .filter(|finding| !finding.inapplicable)
        .map(|finding| finding.rule.as_str())
        .collect();
    let mut rules = rendering.rules.to_vec();
    rules.retain(|rule| names.contains(rule.name));
    rules
}

fn rule_view(rule: &RuleInfo) -> Value {
    json!({ "name": rule.name, "summary": rule.summary, "explanation": rule.explanation })
}

fn count_verdicts(report: &Report) -> Vec<(Verdict, usize)> {
    GRAVEST_FIRST
        .into_iter()
        .map(|verdict| (verdict, report.count_subjects(verdict)))
        .filter(|(_, count)| *count > 0)
        .collect()
}

/// The page has no scripts, so each row gets its rank in every column, and the style sheet sorts.
fn summary_table(subjects: &[&Subject], report: &Report) -> Vec<Value> {
    let rows: Vec<SummaryRow> = subjects
        .iter()
        .map(|subject| SummaryRow::new(subject, report))
        .collect();
    let gravity = |row: &SummaryRow| {
        GRAVEST_FIRST
            .iter()
            .position(|verdict| *verdict == row.verdict)
    };
    let columns = [
        rank_by(&rows, |row| row.name.to_lowercase()),
        rank_by(&rows, |row| (gravity(row), Reverse(row.failures))),
        rank_by(&rows, |row| Reverse(row.failures.must)),
        rank_by(&rows, |row| Reverse(row.failures.should)),
        rank_by(&rows, |row| Reverse(row.failures.advice)),
        rank_by(&rows, |row| Reverse(row.calls)),
        rank_by(&rows, |row| Reverse((row.seconds * 1000.0) as u64)),
        rank_by(&rows, |row| {
            (
                row.change.is_empty(),
                Reverse(row.new_failures),
                gravity(row),
            )
        }),
        rank_by(&rows, |row| (row.environment.is_empty(), &row.environment)),
    ];
    let mut views = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let mut view = json!(row);
        view["ranks"] = columns.iter().map(|ranks| ranks[index]).collect();
        views.push(view);
    }
    views
}

/// Where each row stands once they are sorted by the key, counted from 1.
fn rank_by<'a, T, K: Ord>(rows: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<usize> {
    let mut sorted_indices: Vec<usize> = (0..rows.len()).collect();
    sorted_indices.sort_by_cached_key(|&index| key(&rows[index]));
    let mut ranks = vec![0; rows.len()];
    for (position, index) in sorted_indices.into_iter().enumerate() {
        ranks[index] = position + 1;
    }
    ranks
}

fn subject_view(subject: &Subject, rules: &[RuleInfo]) -> Value {
    let failures = sorted_failures(subject);
    let failure_views: Vec<Value> = failures
        .iter()
        .map(|failure| failure_view(failure))
        .collect();
    let states = subject.matrix_states();
    let lanes: BTreeSet<&str> = subject
        .cluster
        .timeline
        .iter()
        .map(|event| event.node.as_str())
        .filter(|node| !node.is_empty())
        .collect();
    let skips: Vec<&Finding> = subject.applicable_skips().collect();
    json!({
        "name": subject.name,
        "has_section": has_section(subject),
        "verdict": subject.verdict,
        "causes": Causes::of(subject),
        "obstacle": subject.obstacle,
        "notes": subject.notes,
        "facts": subject_facts(subject),
        "passed": passed_tests(subject),
        "source": subject.agent.coverage.as_ref().and_then(source_view),
        "overview": overview_cells(subject, &failures, rules),
        "states": states,
        "legend": matrix_legend(subject),
        "rows": matrix_rows(subject, &states),
        "lanes": lanes,
        "timeline": subject.cluster.timeline,
        "chart": chart::lay_out(subject),
        "writes_table": writes_table(subject),
        "fixed": subject.fixed,
        "failures": failure_views,
        "skips": skips,
    })
}

/// Whether there is more to say than its row in the summary does.
fn has_section(subject: &Subject) -> bool {
    subject.obstacle.is_some()
        || subject.cluster.history.is_some()
        || subject.failed_or_waived().next().is_some()
        || !subject.agent.matrix.is_empty()
        || !subject.cluster.timeline.is_empty()
        || !subject.fixed.is_empty()
        || !passed_tests(subject).is_empty()
        || subject_facts(subject)
            .iter()
            .any(|fact| fact.label != Fact::LACKS)
}

fn failure_view(failure: &Finding) -> Value {
    json!({ "finding": failure, "status": css_class(failure), "facts": finding_facts(failure) })
}

fn css_class(finding: &Finding) -> &'static str {
    match finding.outcome {
        Outcome::Fail => finding.level.name(),
        Outcome::Waived => "waived",
        Outcome::Pass => "pass",
        Outcome::Skip if finding.inapplicable => "none",
        Outcome::Skip => "skip",
    }
}

/// One cell for each rule, which shows its first failure, or else its first result.
fn overview_cells(subject: &Subject, failures: &[&Finding], rules: &[RuleInfo]) -> Vec<Value> {
    let mut first_by_rule: HashMap<&str, &Finding> = HashMap::new();
    for finding in failures.iter().copied().chain(&subject.results) {
        first_by_rule.entry(&finding.rule).or_insert(finding);
    }
    let mut cells = Vec::new();
    for rule in rules {
        let finding = first_by_rule.get(rule.name).copied();
        let message = match finding {
            None => "not run",
            Some(finding) if finding.outcome == Outcome::Pass => "passed",
            Some(finding) => &finding.message,
        };
        let status = finding.map_or("none", css_class);
        cells.push(json!({ "status": status, "rule": rule.name, "message": message }));
    }
    cells
}

fn matrix_rows(subject: &Subject, states: &BTreeSet<State>) -> Vec<Value> {
    let mut rows = Vec::new();
    for row in subject.agent.matrix.chunk_by(|a, b| a.action == b.action) {
        let cell_in = |state: &State| row.iter().find(|cell| cell.state == *state);
        let cells: Vec<_> = states.iter().map(cell_in).collect();
        rows.push(json!({ "action": row[0].action, "cells": cells }));
    }
    rows
}

/// Each line of a script, with how often it ran. A report that was read from JSON has no script.
fn source_view(coverage: &Coverage) -> Option<Value> {
    if coverage.text.is_empty() {
        return None;
    }
    let mut lines = Vec::new();
    for (number, text) in (1..).zip(coverage.text.lines()) {
        let visits = coverage.visits.get(&number);
        lines.push(json!({ "number": number, "text": text, "visits": visits }));
    }
    Some(json!({
        "file": display_path(&coverage.file),
        "unreached": coverage.unreached.len(),
        "lines": lines,
    }))
}
