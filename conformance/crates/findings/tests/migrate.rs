//! Baselines in older forms still cover what they did, and no more.

use ocfkit_findings::{Baseline, Subject};
use serde_json::{Value, json};

/// A subject without `lists_every_failure`. A result is a failed `should` by default.
fn subject(results: Value) -> Subject {
    let mut complete = Vec::new();
    for fields in results.as_array().unwrap() {
        let mut result = json!({ "level": "should", "outcome": "fail", "message": "" });
        for (name, value) in fields.as_object().unwrap() {
            result[name] = value.clone();
        }
        complete.push(result);
    }
    serde_json::from_value(json!({ "name": "web", "verdict": "warnings", "results": complete }))
        .unwrap()
}

fn known_ids(earlier: Subject, mut current: Subject) -> Vec<String> {
    Baseline::from_subjects(vec![earlier]).compare(&mut current);
    current.results.retain(|finding| finding.known);
    current
        .results
        .iter()
        .map(|finding| finding.id.to_string())
        .collect()
}

#[test]
fn an_entry_without_an_id_covers_the_failure_with_its_key() {
    let earlier = subject(json!([{ "rule": "actions", "key": "no stop" }]));
    let current = subject(json!([
        { "id": "actions:start", "rule": "actions", "key": "no start" },
        { "id": "actions:stop", "rule": "actions", "key": "no stop" },
    ]));
    assert_eq!(known_ids(earlier, current), ["actions:stop"]);
}

#[test]
fn an_entry_without_a_key_covers_each_variation_that_calls_the_agent_and_is_no_graver() {
    let earlier = subject(json!([{ "rule": "stop" }]));
    let calls = json!([{ "action": "stop" }]);
    let current = subject(json!([
        { "id": "stop:a", "rule": "stop", "calls": calls },
        { "id": "stop:b", "rule": "stop", "calls": calls },
        { "id": "stop:graver", "rule": "stop", "calls": calls, "level": "must" },
        { "id": "stop:no-calls", "rule": "stop" },
    ]));
    assert_eq!(known_ids(earlier, current), ["stop:a", "stop:b"]);
}

#[test]
fn only_a_report_that_leaves_failures_out_covers_twins_and_consequences() {
    let mut earlier = subject(json!([
        { "id": "stop", "rule": "stop", "site": "running" },
        { "id": "reload", "rule": "reload", "outcome": "pass" },
    ]));
    let current = subject(json!([
        { "id": "stop", "rule": "stop", "site": "running" },
        { "id": "stop#2", "rule": "stop", "site": "promoted" },
        { "id": "restart", "rule": "restart", "like": "stop" },
        { "id": "reload", "rule": "reload", "like": "stop" },
    ]));
    assert_eq!(
        known_ids(earlier.clone(), current.clone()),
        ["stop", "stop#2", "restart"]
    );

    earlier.lists_every_failure = true;
    assert_eq!(known_ids(earlier, current), ["stop"]);
}
