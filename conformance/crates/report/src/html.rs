//! One self-contained page, without scripts.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use ocfkit_findings::{Coverage, Finding, LeftOut, Level, Outcome, Report, Subject, Verdict};
use ocfkit_ocf::State;
use serde_json::{Value, json};

use crate::roster::Row;
use crate::wording::{
    Rendering, all_answered_for, chapters, circumstances, failures, legend, nearby, particulars,
    passed_tests, tally,
};

const BY_GRAVITY: [Verdict; 5] = [
    Verdict::Nonconformant,
    Verdict::Incomplete,
    Verdict::Warnings,
    Verdict::Conformant,
    Verdict::Linted,
];

pub fn render(rendering: &Rendering) -> Result<String> {
    let mut subjects: Vec<&Subject> = rendering.report.subjects.iter().collect();
    let gravest = |subject: &Subject| {
        subject
            .with(Outcome::Fail)
            .map(|it| it.level as u8)
            .min()
            .unwrap_or(u8::MAX)
    };
    subjects.sort_by_key(|subject| {
        if subject.obstacle.is_some() {
            0
        } else {
            gravest(subject)
        }
    });
    let results = || subjects.iter().flat_map(|subject| &subject.results);
    let judged: HashSet<&str> = results()
        .filter(|finding| !finding.inapplicable)
        .map(|finding| finding.rule.as_str())
        .collect();
    let rules: Vec<_> = rendering
        .rules
        .iter()
        .filter(|rule| judged.contains(rule.name))
        .collect();
    let names: Vec<&str> = rules.iter().map(|rule| rule.name).collect();
    let heading = |rule: &&ocfkit_findings::RuleInfo| json!({ "name": rule.name, "summary": rule.summary, "explanation": rule.explanation, "level": rule.level });
    let context = json!({
        "command": rendering.report.command,
        "releases": all_answered_for(rendering.report),
        "left_out": LeftOut::summarise(&rendering.report.left_out, false),
        "tallies": Level::ALL.map(|level| json!({ "level": level, "counts": tally(results(), level) })),
        "rules": rules.iter().map(heading).collect::<Vec<_>>(),
        "shard": rendering.report.shard.map(|shard| shard.to_string()),
        "has_baseline": rendering.report.has_baseline,
        "verdicts": verdicts(&subjects),
        "roster": roster(&subjects, rendering.report),
        "subjects": subjects.iter().map(|subject| view(subject, &names)).collect::<Vec<_>>(),
    });
    let mut templates = minijinja::Environment::new();
    templates.set_undefined_behavior(minijinja::UndefinedBehavior::SemiStrict);
    // The name's extension turns escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    Ok(ocfkit_source::text::printable(
        &templates
            .get_template("page.html")?
            .render(minijinja::value::Serde(&context))?,
    ))
}

/// How many subjects have each verdict.
fn verdicts(subjects: &[&Subject]) -> Vec<(Verdict, usize)> {
    let count = |verdict: Verdict| {
        (
            verdict,
            subjects.iter().filter(|it| it.verdict == verdict).count(),
        )
    };
    BY_GRAVITY
        .into_iter()
        .map(count)
        .filter(|(_, number)| *number > 0)
        .collect()
}

/// The style sheet sorts the rows, by the place that each has in each column's order.
fn roster(subjects: &[&Subject], report: &Report) -> Vec<Value> {
    let rows = Vec::from_iter(subjects.iter().map(|subject| Row::of(subject, report)));
    let gravity = |at: usize| {
        BY_GRAVITY
            .iter()
            .position(|verdict| *verdict == rows[at].verdict)
    };
    let all = 0..rows.len();
    let columns = [
        places(all.clone().map(|at| rows[at].name.to_lowercase())),
        places(
            all.clone()
                .map(|at| (gravity(at), Reverse(rows[at].failures))),
        ),
        places(all.clone().map(|at| Reverse(rows[at].failures[0]))),
        places(all.clone().map(|at| Reverse(rows[at].failures[1]))),
        places(all.clone().map(|at| Reverse(rows[at].failures[2]))),
        places(all.clone().map(|at| Reverse(subjects[at].calls))),
        places(
            all.clone()
                .map(|at| Reverse((subjects[at].seconds * 1000.0) as u64)),
        ),
        places(all.clone().map(|at| {
            (
                rows[at].change.is_empty(),
                Reverse(rows[at].new),
                gravity(at),
            )
        })),
        places(
            all.clone()
                .map(|at| (rows[at].how.is_empty(), &rows[at].how)),
        ),
    ];
    let view = |at: usize| {
        let Subject { calls, seconds, .. } = subjects[at];
        json!({ "it": rows[at], "calls": calls, "seconds": seconds, "places": columns.each_ref().map(|it| it[at]) })
    };
    all.map(view).collect()
}

/// Where each key stands once they are sorted, counted from 1.
fn places<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut sorted = Vec::from_iter(keys.zip(0..));
    sorted.sort();
    let mut places = vec![0; sorted.len()];
    sorted
        .iter()
        .zip(1..)
        .for_each(|((_, at), place)| places[*at] = place);
    places
}

fn status(finding: &Finding) -> &'static str {
    match finding.outcome {
        Outcome::Fail => finding.level.name(),
        Outcome::Waived => "waived",
        Outcome::Pass => "pass",
        Outcome::Skip if finding.inapplicable => "none",
        Outcome::Skip => "skip",
    }
}

/// Each line of a script, with how often it ran.
fn source(coverage: &Coverage) -> Value {
    let line = |(text, number): (&str, usize)| json!({ "number": number, "text": text, "visits": coverage.visits.get(&number) });
    let lines = Vec::from_iter(coverage.text.lines().zip(1..).map(line));
    json!({ "file": nearby(&coverage.file), "unreached": coverage.unreached.len(), "lines": lines })
}

fn view(subject: &Subject, rules: &[&str]) -> Value {
    let failed = failures(subject);
    let mut by_rule: HashMap<&str, &Finding> = HashMap::new();
    for finding in failed.iter().copied().chain(&subject.results) {
        by_rule.entry(&finding.rule).or_insert(finding);
    }
    let overview = rules.iter().map(|rule| match by_rule.get(rule) {
        Some(finding) => {
            let message = if finding.outcome == Outcome::Pass {
                "passed"
            } else {
                &finding.message
            };
            json!({ "status": status(finding), "rule": rule, "message": message })
        }
        None => json!({ "status": "none", "rule": rule, "message": "not run" }),
    });
    let states: BTreeSet<State> = subject.matrix.iter().map(|cell| cell.state).collect();
    let rows = subject
        .matrix
        .chunk_by(|a, b| a.action == b.action)
        .map(|row| {
            let cells = states
                .iter()
                .map(|state| row.iter().find(|cell| cell.state == *state));
            json!({ "action": row[0].action, "cells": cells.collect::<Vec<_>>() })
        });
    let findings = failed
        .iter()
        .map(|it| json!({ "it": it, "status": status(it), "particulars": particulars(it) }));
    let lanes: BTreeSet<&str> = subject
        .timeline
        .iter()
        .map(|event| event.node.as_str())
        .filter(|node| !node.is_empty())
        .collect();
    json!({
        "name": subject.name,
        "has_section": subject.obstacle.is_some()
            || subject.history.is_some()
            || [failed.len(), subject.matrix.len(), subject.timeline.len(), subject.fixed.len()] != [0; 4]
            || passed_tests(subject).next().is_some()
            || circumstances(subject).iter().any(|(label, _)| *label != "lacks"),
        "verdict": subject.verdict,
        "obstacle": subject.obstacle,
        "notes": subject.notes,
        "circumstances": circumstances(subject),
        "passed": passed_tests(subject).map(|it| &it.key).collect::<Vec<_>>(),
        "source": subject.coverage.as_ref().filter(|it| !it.text.is_empty()).map(source),
        "overview": overview.collect::<Vec<_>>(),
        "states": states,
        "legend": legend(subject),
        "rows": rows.collect::<Vec<_>>(),
        "lanes": lanes,
        "timeline": subject.timeline,
        "chart": super::chart::chart(subject),
        "chapters": chapters(subject),
        "fixed": subject.fixed,
        "findings": findings.collect::<Vec<_>>(),
        "skips": subject.with(Outcome::Skip).filter(|it| !it.inapplicable).collect::<Vec<_>>(),
    })
}
