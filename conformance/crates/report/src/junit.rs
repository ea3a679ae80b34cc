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
    let root = Element::from_name("testsuites")
        .with_attribute("name", format!("ocfkit {}", report.command))
        .with_children(suites);
    format!("{XML_DECLARATION}\n{}", root.to_xml())
}

fn test_suite(rendering: &Rendering, subject: &Subject) -> Element {
    let mut children = Vec::new();
    children.extend(properties(rendering, subject));
    let mut used_rule_names = HashSet::new();
    for finding in &subject.results {
        let name = case_name(finding, &mut used_rule_names);
        children
            .push(test_case(subject, &name).with_children(case_result(finding, rendering.deny)));
    }
    if let Some(obstacle) = &subject.obstacle {
        children.push(test_case(subject, "can be run").with_children([case_error(obstacle)]));
    }
    if !subject.cluster.timeline.is_empty() {
        children.push(Element::from_name("system-out").with_text(plain_timeline(subject)));
    }

    let errors = usize::from(subject.obstacle.is_some());
    let failures = subject
        .results
        .iter()
        .filter(|finding| finding.counts_at(rendering.deny));
    Element::from_name("testsuite")
        .with_attribute("name", &subject.name)
        .with_attribute("tests", subject.results.len() + errors)
        .with_attribute("failures", failures.count())
        .with_attribute("errors", errors)
        .with_attribute("skipped", subject.results_with(Outcome::Skip).count())
        .with_attribute("time", format!("{:.3}", subject.seconds))
        .with_children(children)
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
        Element::from_name("property")
            .with_attribute("name", fact.label)
            .with_attribute("value", fact.text)
    };
    Some(Element::from_name("properties").with_children(facts.into_iter().map(property)))
}

/// The rule and its key. Without a key, a rule's first case has its name, and the others their ids.
fn case_name<'a>(finding: &'a Finding, used_rule_names: &mut HashSet<&'a str>) -> String {
    if !finding.key.is_empty() {
        format!("{}: {}", finding.rule, finding.key)
    } else if used_rule_names.insert(&finding.rule) {
        finding.rule.clone()
    } else {
        finding.id.to_string()
    }
}

fn test_case(subject: &Subject, name: &str) -> Element {
    Element::from_name("testcase")
        .with_attribute("classname", &subject.name)
        .with_attribute("name", name)
}

/// What a case holds, which is nothing for a pass.
fn case_result(finding: &Finding, deny: Level) -> Option<Element> {
    let message = &finding.message;
    let level = finding.level.name();
    let element = match finding.outcome {
        Outcome::Fail if finding.counts_at(deny) => Element::from_name("failure")
            .with_attribute("type", level)
            .with_attribute("message", message)
            .with_text(finding_details(finding)),
        Outcome::Fail | Outcome::Waived => {
            let details = finding_details(finding);
            Element::from_name("system-out").with_text(format!("{level}: {message}\n{details}"))
        }
        Outcome::Skip => Element::from_name("skipped").with_attribute("message", message),
        Outcome::Pass => return None,
    };
    Some(element)
}

fn case_error(obstacle: &Obstacle) -> Element {
    Element::from_name("error")
        .with_attribute("message", &obstacle.message)
        .with_text(transcript(&obstacle.calls))
}
