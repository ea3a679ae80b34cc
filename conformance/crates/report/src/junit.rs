//! JUnit XML: a suite for each subject, and a case for each result.
//!
//! A case fails if it fails the run.

use std::collections::HashSet;

use ocfkit_findings::{Finding, Level, Obstacle, Outcome, Subject};
use ocfkit_source::xml::Element;

use crate::Rendering;
use crate::wording::{
    Fact, describe_releases, finding_details, plain_timeline, subject_facts, transcript,
};

const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

pub fn render(rendering: &Rendering) -> String {
    let report = rendering.report;
    let suites = report
        .subjects
        .iter()
        .map(|subject| test_suite(rendering, subject));
    let root = Element::named("testsuites")
        .with("name", format!("ocfkit {}", report.command))
        .holding(suites);
    format!("{XML_DECLARATION}\n{}", root.to_xml())
}

fn test_suite(rendering: &Rendering, subject: &Subject) -> Element {
    let mut children = Vec::new();
    children.extend(properties(rendering, subject));
    let mut used_rule_names = HashSet::new();
    for finding in &subject.results {
        let name = case_name(finding, &mut used_rule_names);
        children.push(test_case(subject, &name).holding(case_result(finding, rendering.deny)));
    }
    if let Some(obstacle) = &subject.obstacle {
        children.push(test_case(subject, "can be run").holding([case_error(obstacle)]));
    }
    if !subject.timeline.is_empty() {
        children.push(Element::named("system-out").saying(plain_timeline(subject)));
    }

    let errors = usize::from(subject.obstacle.is_some());
    let failures = subject
        .results
        .iter()
        .filter(|finding| finding.counts_at(rendering.deny));
    Element::named("testsuite")
        .with("name", &subject.name)
        .with("tests", subject.results.len() + errors)
        .with("failures", failures.count())
        .with("errors", errors)
        .with("skipped", subject.with(Outcome::Skip).count())
        .with("time", format!("{:.3}", subject.seconds))
        .holding(children)
}

fn properties(rendering: &Rendering, subject: &Subject) -> Option<Element> {
    let mut facts = subject_facts(subject);
    if let Some(releases) = describe_releases(subject, rendering.report) {
        facts.push(Fact::new("for", releases));
    }
    if facts.is_empty() {
        return None;
    }
    let property = |fact: Fact| {
        Element::named("property")
            .with("name", fact.label)
            .with("value", fact.text)
    };
    Some(Element::named("properties").holding(facts.into_iter().map(property)))
}

/// The rule and its key. Without a key, a rule's first case has its name, and the others their ids.
fn case_name<'a>(finding: &'a Finding, used_rule_names: &mut HashSet<&'a str>) -> String {
    if !finding.key.is_empty() {
        format!("{}: {}", finding.rule, finding.key)
    } else if used_rule_names.insert(&finding.rule) {
        finding.rule.clone()
    } else {
        finding.id.clone()
    }
}

fn test_case(subject: &Subject, name: &str) -> Element {
    Element::named("testcase")
        .with("classname", &subject.name)
        .with("name", name)
}

/// What a case holds, which is nothing for a pass.
fn case_result(finding: &Finding, deny: Level) -> Option<Element> {
    let message = &finding.message;
    let level = finding.level.name();
    let element = match finding.outcome {
        Outcome::Fail if finding.counts_at(deny) => Element::named("failure")
            .with("type", level)
            .with("message", message)
            .saying(finding_details(finding)),
        Outcome::Fail | Outcome::Waived => {
            let details = finding_details(finding);
            Element::named("system-out").saying(format!("{level}: {message}\n{details}"))
        }
        Outcome::Skip => Element::named("skipped").with("message", message),
        Outcome::Pass => return None,
    };
    Some(element)
}

fn case_error(obstacle: &Obstacle) -> Element {
    Element::named("error")
        .with("message", &obstacle.message)
        .saying(transcript(&obstacle.calls))
}
