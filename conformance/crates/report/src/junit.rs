//! JUnit XML: a suite for each subject, and a case for each result. A case fails if it fails the run.

use ocfkit_findings::{Finding, Outcome, Subject};
use ocfkit_source::xml::Element;

use crate::wording::{Rendering, answered_for, circumstances, details, timeline, transcript};

pub fn render(rendering: &Rendering) -> String {
    let suites = rendering
        .report
        .subjects
        .iter()
        .map(|subject| suite(rendering, subject));
    let root =
        Element::named("testsuites").with("name", format!("ocfkit {}", rendering.report.command));
    String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n") + &root.holding(suites).to_xml()
}

fn suite(rendering: &Rendering, subject: &Subject) -> Element {
    let case = |title: &str| {
        Element::named("testcase")
            .with("classname", &subject.name)
            .with("name", title)
    };
    let mut rules = std::collections::HashSet::new();
    let result = |finding: &Finding| {
        let message = &finding.message;
        let level = finding.level.name();
        let inside = match finding.outcome {
            _ if finding.counts_at(rendering.deny) => Some(
                Element::named("failure")
                    .with("type", level)
                    .with("message", message)
                    .saying(details(finding)),
            ),
            Outcome::Fail | Outcome::Waived => Some(
                Element::named("system-out")
                    .saying(format!("{level}: {message}\n{}", details(finding))),
            ),
            Outcome::Skip => Some(Element::named("skipped").with("message", message)),
            Outcome::Pass => None,
        };
        let separator = if finding.key.is_empty() { "" } else { ": " };
        let is_variation = finding.key.is_empty() && !rules.insert(finding.rule.clone());
        let name = if is_variation {
            finding.id.clone()
        } else {
            format!("{}{separator}{}", finding.rule, finding.key)
        };
        case(&name).holding(inside)
    };
    let error = subject.obstacle.as_ref().map(|it| {
        case("can be run").holding([Element::named("error")
            .with("message", &it.message)
            .saying(transcript(&it.calls))])
    });
    let counts = [
        ("tests", subject.results.len() + error.iter().count()),
        (
            "failures",
            subject
                .results
                .iter()
                .filter(|finding| finding.counts_at(rendering.deny))
                .count(),
        ),
        ("errors", error.iter().count()),
        ("skipped", subject.with(Outcome::Skip).count()),
    ];
    let events = (!subject.timeline.is_empty())
        .then(|| Element::named("system-out").saying(timeline(subject)));
    let suite = Element::named("testsuite")
        .with("name", &subject.name)
        .with_all(counts);
    let mut facts = circumstances(subject);
    facts.extend(answered_for(subject, rendering.report).map(|words| ("for", words)));
    let property = |(name, value): &(&str, String)| {
        Element::named("property")
            .with("name", name)
            .with("value", value)
    };
    let properties = (!facts.is_empty())
        .then(|| Element::named("properties").holding(facts.iter().map(property)));
    suite
        .with("time", format!("{:.3}", subject.seconds))
        .holding(
            properties
                .into_iter()
                .chain(subject.results.iter().map(result))
                .chain(error)
                .chain(events),
        )
}
