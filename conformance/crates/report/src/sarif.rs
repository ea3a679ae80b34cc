//! SARIF 2.1.0, for code scanning.

use ocfkit_findings::{Finding, Level, Subject};
use serde_json::{Value, json};

use crate::wording::{
    Rendering, all_answered_for, circumstances, details, failures, nearby, passed_tests,
};

pub fn render(rendering: &Rendering) -> Value {
    let subjects = &rendering.report.subjects;
    let is_used = |name: &str| {
        subjects
            .iter()
            .flat_map(|subject| &subject.results)
            .any(|finding| finding.rule == name)
    };
    let rules = rendering
        .rules
        .iter()
        .filter(|rule| is_used(rule.name))
        .map(|rule| {
            json!({
                "id": rule.name,
                "shortDescription": { "text": rule.summary },
                "fullDescription": { "text": rule.explanation },
                "help": { "text": format!("{} Source: {}.", rule.explanation, rule.source) },
                "defaultConfiguration": { "level": level(rule.level) },
            })
        });
    let results = subjects.iter().flat_map(|subject| {
        // Code scanning ignores suppressions, so a waived finding would become an alert.
        let unwaived = failures(subject)
            .into_iter()
            .filter(|finding| finding.waiver.is_none());
        unwaived.map(move |finding| result(subject, finding))
    });
    let obstacles = subjects.iter().filter_map(|subject| {
        let text = format!("{}: {}", subject.name, subject.obstacle.as_ref()?.message);
        Some(json!({ "level": "error", "message": { "text": text } }))
    });
    let obstacles: Vec<Value> = obstacles.collect();
    let facts = subjects.iter().flat_map(|subject| {
        let all = circumstances(subject).into_iter().chain(passed_tests(subject).map(|it| ("passed", it.key.clone())));
        all.map(|(label, text)| json!({ "level": "note", "message": { "text": format!("{}: {label}: {text}", subject.name) } }))
    });
    let releases = all_answered_for(rendering.report)
        .into_iter()
        .map(|text| json!({ "level": "note", "message": { "text": text } }));
    let notifications = Vec::from_iter(obstacles.iter().cloned().chain(facts).chain(releases));
    let driver = json!({ "name": "ocfkit", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>() });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver },
            "columnKind": "unicodeCodePoints",
            "invocations": [{ "executionSuccessful": obstacles.is_empty(), "toolExecutionNotifications": notifications }],
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn level(level: Level) -> &'static str {
    match level {
        Level::Must => "error",
        Level::Should => "warning",
        _ => "note",
    }
}

fn result(subject: &Subject, finding: &Finding) -> Value {
    let in_source = finding.place.as_ref().filter(|place| !place.generated);
    let file = in_source
        .map(|place| &place.file)
        .or(subject.file.as_ref())
        .unwrap_or(&subject.name);
    // A line of an agent's output is no line of its source. Code scanning wants a region all the same.
    let region = match in_source {
        Some(place) => json!({ "startLine": place.line, "startColumn": place.column }),
        None => json!({ "startLine": 1 }),
    };
    let location = json!({ "artifactLocation": { "uri": uri(file) }, "region": region });
    // Square brackets would make links.
    let text = format!(
        "{}\n{}",
        ocfkit_source::text::printable(&finding.message),
        details(finding)
    )
    .replace('[', "\\[")
    .replace(']', "\\]");
    let mut result = json!({
        "ruleId": finding.rule,
        "level": level(finding.level),
        "message": { "text": text },
        "locations": [{ "physicalLocation": location, "logicalLocations": [{ "name": subject.name }] }],
        "partialFingerprints": {
            "ocfkit/v1": format!("{}|{}|{}", subject.name, finding.rule, finding.key),
            "ocfkit/v2": format!("{}|{}", subject.name, finding.id),
        },
    });
    if finding.known {
        result["baselineState"] = json!("unchanged");
    }
    result
}

/// Relative to the working directory where possible, which is what code scanning matches on.
fn uri(file: &str) -> String {
    let path = nearby(file);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    let encode = |byte: u8| {
        if is_plain(byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    format!(
        "{}{}",
        if path.starts_with('/') { "file://" } else { "" },
        path.bytes().map(encode).collect::<String>()
    )
}
