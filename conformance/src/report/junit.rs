//! JUnit XML: a suite for each subject, and a case for each result. A case fails if it fails the run.

use super::{Rendering, details, timeline, transcript};
use crate::finding::{Finding, Outcome, Subject};
use crate::xml::escape;

pub fn render(rendering: &Rendering) -> String {
    let suites: String = rendering.report.subjects.iter().map(|subject| suite(rendering, subject)).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"ocfkit {}\">\n{suites}</testsuites>\n",
        escape(&rendering.report.command)
    )
}

fn suite(rendering: &Rendering, subject: &Subject) -> String {
    let name = escape(&subject.name);
    let case = |title: &str, inside: &str| {
        format!("    <testcase classname=\"{name}\" name=\"{}\">{inside}</testcase>\n", escape(title))
    };
    let result = |finding: &Finding| {
        let (message, level) = (escape(&finding.message), finding.level.name());
        let inside = match finding.outcome {
            _ if rendering.counts_against(finding) => {
                format!("<failure type=\"{level}\" message=\"{message}\">{}</failure>", escape(&details(finding)))
            }
            Outcome::Fail | Outcome::Waived => {
                format!("<system-out>{level}: {message}&#10;{}</system-out>", escape(&details(finding)))
            }
            Outcome::Skip => format!("<skipped message=\"{message}\"/>"),
            Outcome::Pass => String::new(),
        };
        case(
            &if finding.key.is_empty() { finding.rule.clone() } else { format!("{}: {}", finding.rule, finding.key) },
            &inside,
        )
    };
    let mut cases: String = subject.results.iter().map(result).collect();
    if let Some(obstacle) = &subject.obstacle {
        cases += &case(
            "can be run",
            &format!(
                "<error message=\"{}\">{}</error>",
                escape(&obstacle.message),
                escape(&transcript(&obstacle.calls))
            ),
        );
    }
    if !subject.timeline.is_empty() {
        cases += &format!("    <system-out>{}</system-out>\n", escape(&timeline(subject)));
    }
    let errors = subject.obstacle.iter().count();
    format!(
        "  <testsuite name=\"{name}\" tests=\"{}\" failures=\"{}\" errors=\"{errors}\" skipped=\"{}\" \
         time=\"{:.3}\">\n{cases}  </testsuite>\n",
        subject.results.len() + errors,
        subject.results.iter().filter(|finding| rendering.counts_against(finding)).count(),
        subject.with(Outcome::Skip).count(),
        subject.seconds
    )
}
