//! Snapshots of every format, rendered from the reports in `reports/`.
//!
//! To accept a change, run these tests with `INSTA_UPDATE=always` and review the diff.

use std::collections::BTreeMap;

use ocfkit_findings::{Coverage, Level, OWN_TEST, Report, RuleInfo};
use ocfkit_report::{Format, Rendering};
use ocfkit_source::document::{Document, TextOrigin};

const RULES: [RuleInfo; 8] = [
    rule("start-when-stopped", Level::Must),
    rule("stop-when-stopped", Level::Must),
    rule("stop-when-frozen", Level::Must),
    rule("migration", Level::Must),
    rule("no-write-lost", Level::Must),
    rule("default-fits-type", Level::Should),
    rule("descriptions", Level::Advice),
    OWN_TEST,
];

const fn rule(name: &'static str, level: Level) -> RuleInfo {
    RuleInfo {
        name,
        level,
        summary: "what it requires",
        source: "OCF 1.1",
        explanation: "Why it matters.",
    }
}

fn parse(json: &str) -> Report {
    serde_json::from_str(json).unwrap()
}

/// One agent with every kind of result, and with coverage, which JSON holds only in part.
fn agent_report() -> Report {
    let mut report = parse(include_str!("reports/agent.json"));
    let script = Document::new(
        "/usr/lib/ocf/resource.d/acme/web".into(),
        "#!/bin/sh\n[ -e pid ] && exit\nrm <pid\n".into(),
        TextOrigin::FileContent,
    );
    let visits = BTreeMap::from([(2, 57), (3, 0)]);
    report.subjects[0].agent.coverage = Some(Coverage::new(&script, visits));
    report
}

fn all_reports() -> [(&'static str, Report); 4] {
    [
        ("agent", agent_report()),
        ("cluster", parse(include_str!("reports/cluster.json"))),
        (
            "distribution",
            parse(include_str!("reports/distribution.json")),
        ),
        ("hostile", parse(include_str!("reports/hostile.json"))),
    ]
}

fn rendering(report: &Report) -> Rendering<'_> {
    Rendering {
        report,
        rules: &RULES,
        deny: Level::Should,
        verbose: false,
        folds_advice: true,
    }
}

fn render(report: &Report, format: Format) -> String {
    rendering(report).render(format).unwrap()
}

fn without_colours(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn assert_snapshots(format_name: &str, render: impl Fn(&Report) -> String) {
    for (report_name, report) in all_reports() {
        insta::assert_snapshot!(format!("{format_name}_{report_name}"), render(&report));
    }
}

#[test]
fn text() {
    assert_snapshots("text", |report| {
        without_colours(&render(report, Format::Text))
    });
}

#[test]
fn verbose_text() {
    assert_snapshots("verbose", |report| {
        let verbose = Rendering {
            verbose: true,
            ..rendering(report)
        };
        without_colours(&verbose.render(Format::Text).unwrap())
    });
}

#[test]
fn coloured_text() {
    assert_snapshots("coloured", |report| {
        render(report, Format::Text).replace('\x1b', "␛")
    });
}

#[test]
fn json() {
    assert_snapshots("json", |report| render(report, Format::Json));
}

#[test]
fn junit() {
    assert_snapshots("junit", |report| render(report, Format::Junit));
}

#[test]
fn sarif() {
    assert_snapshots("sarif", |report| {
        let version = format!("\"{}\"", env!("CARGO_PKG_VERSION"));
        render(report, Format::Sarif).replace(&version, "\"VERSION\"")
    });
}

#[test]
fn markdown() {
    assert_snapshots("markdown", |report| render(report, Format::Markdown));
}

#[test]
fn html() {
    // The style sheet is left out: it is long, and nearly the same for every report.
    assert_snapshots("html", |report| {
        let page = render(report, Format::Html);
        let (head, rest) = page.split_once("<style>").unwrap();
        let (_, body) = rest.split_once("</style>").unwrap();
        format!("{head}{body}")
    });
}

#[test]
fn lcov() {
    insta::assert_snapshot!("lcov_agent", render(&agent_report(), Format::Lcov));
}
