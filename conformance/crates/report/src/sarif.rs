//! SARIF 2.1.0, for code scanning.

use std::collections::HashSet;

use ocfkit_findings::{Finding, Level, Report, RuleInfo, Subject};
use ocfkit_source::text::printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Rendering;
use crate::wording::{
    Fact, display_path, finding_details, passed_tests, release_sentences, sorted_failures,
    subject_facts,
};

/// All but the slash and what RFC 3986 calls unreserved.
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn render(rendering: &Rendering) -> Value {
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver(rendering) },
            "columnKind": "unicodeCodePoints",
            "invocations": [invocation(rendering.report)],
            "results": results(rendering.report),
        }],
    })
}

fn driver(rendering: &Rendering) -> Value {
    let findings = rendering.report.results();
    let used_rules: HashSet<&str> = findings.map(|finding| finding.rule.as_str()).collect();
    let rules: Vec<Value> = rendering
        .rules
        .iter()
        .filter(|rule| used_rules.contains(rule.name))
        .map(rule_descriptor)
        .collect();
    json!({ "name": "ocfkit", "version": env!("CARGO_PKG_VERSION"), "rules": rules })
}

fn rule_descriptor(rule: &RuleInfo) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": { "text": rule.summary },
        "fullDescription": { "text": rule.explanation },
        "help": { "text": format!("{} Source: {}.", rule.explanation, rule.source) },
        "defaultConfiguration": { "level": sarif_level(rule.level) },
    })
}

/// What is no failure: the obstacles, then the facts about each subject, then the releases.
fn invocation(report: &Report) -> Value {
    let mut notifications = Vec::new();
    for subject in &report.subjects {
        if let Some(obstacle) = &subject.obstacle {
            let text = format!("{}: {}", subject.name, obstacle.message);
            notifications.push(notification("error", text));
        }
    }
    let is_successful = notifications.is_empty();

    for subject in &report.subjects {
        let mut facts = subject_facts(subject);
        for test in passed_tests(subject) {
            facts.push(Fact::new("passed", test));
        }
        for Fact { label, text } in facts {
            notifications.push(notification(
                "note",
                format!("{}: {label}: {text}", subject.name),
            ));
        }
    }
    for sentence in release_sentences(report) {
        notifications.push(notification("note", sentence));
    }
    json!({ "executionSuccessful": is_successful, "toolExecutionNotifications": notifications })
}

fn notification(level: &str, text: String) -> Value {
    json!({ "level": level, "message": { "text": text } })
}

fn sarif_level(level: Level) -> &'static str {
    match level {
        Level::Must => "error",
        Level::Should => "warning",
        _ => "note",
    }
}

fn results(report: &Report) -> Vec<Value> {
    let mut results = Vec::new();
    for subject in &report.subjects {
        for failure in sorted_failures(subject) {
            // Code scanning ignores suppressions, so a waived finding would become an alert.
            if failure.waiver.is_none() {
                results.push(result(subject, failure));
            }
        }
    }
    results
}

fn result(subject: &Subject, finding: &Finding) -> Value {
    let text = format!(
        "{}\n{}",
        printable(&finding.message),
        finding_details(finding)
    );
    // Square brackets would make links.
    let text = text.replace('[', "\\[").replace(']', "\\]");
    let mut result = json!({
        "ruleId": finding.rule,
        "level": sarif_level(finding.level),
        "message": { "text": text },
        "locations": [{
            "physicalLocation": physical_location(subject, finding),
            "logicalLocations": [{ "name": subject.name }],
        }],
        "partialFingerprints": { "ocfkit/v2": format!("{}|{}", subject.name, finding.id) },
    });
    if finding.known {
        result["baselineState"] = json!("unchanged");
    }
    result
}

fn physical_location(subject: &Subject, finding: &Finding) -> Value {
    match &finding.location {
        Some(location) if !location.generated => json!({
            "artifactLocation": { "uri": file_uri(&location.file) },
            "region": { "startLine": location.line, "startColumn": location.column },
        }),
        // A line of an agent's output is no line of its source, but code scanning needs a region.
        _ => json!({
            "artifactLocation": { "uri": file_uri(subject.file.as_ref().unwrap_or(&subject.name)) },
            "region": { "startLine": 1 },
        }),
    }
}

/// Relative to the working directory where possible, which is what code scanning matches on.
fn file_uri(file: &str) -> String {
    let path = display_path(file);
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(&path, ESCAPED_IN_PATHS))
}
