//! What several formats of a report say alike.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use ocfkit_findings::{Finding, OWN_TEST, Outcome, Report, ReportedStep, Subject};
use ocfkit_ocf::pacemaker::list_versions;
use ocfkit_ocf::{Code, reaction};
use ocfkit_source::text::{list, printable};
use serde::Serialize;

/// A labelled piece of text about a subject or a finding.
#[derive(Serialize)]
pub struct Fact {
    pub label: &'static str,
    pub text: String,
}

impl Fact {
    pub const LACKS: &str = "lacks";
    pub const SEEN: &str = "seen";
    pub const SOURCE: &str = "source";

    pub fn new(label: &'static str, text: impl ToString) -> Self {
        Self {
            label,
            text: text.to_string(),
        }
    }
}

/// Failures that seem to have one cause.
pub struct FailureGroup<'a> {
    pub first: &'a Finding,
    pub alike: Vec<&'a Finding>,
}

/// Failed and waived results. New ones come before known and waived ones, each the worst first.
pub fn sorted_failures(subject: &Subject) -> Vec<&Finding> {
    let mut failures: Vec<&Finding> = subject.failed_or_waived().collect();
    failures.sort_by_key(|failure| {
        (
            failure.is_waived(),
            failure.known,
            failure.level,
            harm(failure),
        )
    });
    failures
}

/// The less, the worse. A failure that follows from another goes after it.
fn harm(failure: &Finding) -> (bool, reaction::Harm) {
    let consequence = failure.consequence.as_deref().unwrap_or_default();
    (
        failure.same_cause_as.is_some(),
        reaction::Harm::described_by(consequence),
    )
}

/// Groups failures in the order in which each cause first comes.
pub fn group_by_cause(failures: Vec<&Finding>) -> Vec<FailureGroup<'_>> {
    let mut groups: Vec<FailureGroup> = Vec::new();
    let mut index_by_cause: HashMap<_, usize> = HashMap::new();
    for failure in failures {
        let cause_id = failure.same_cause_as.as_ref().unwrap_or(&failure.id);
        // A failure that counts must not hide behind one that is accepted.
        let cause = (cause_id, failure.is_waived(), failure.known);
        if failure.same_cause_as.is_some()
            && let Some(&index) = index_by_cause.get(&cause)
        {
            groups[index].alike.push(failure);
        } else {
            index_by_cause.insert(cause, groups.len());
            groups.push(FailureGroup {
                first: failure,
                alike: Vec::new(),
            });
        }
    }
    groups
}

/// What the subject ran with, and how much of it ran.
pub fn subject_facts(subject: &Subject) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(missing) = &subject.environment.lacks {
        facts.push(Fact::new(Fact::LACKS, missing));
    }
    if let Some(origin) = &subject.environment.recipe {
        let text = format!("its parameters and set-up are {origin}");
        facts.push(Fact::new("recipe", text));
    }
    if !subject.environment.equipment.is_empty() {
        facts.push(Fact::new("had", list(&subject.environment.equipment)));
    }
    if let Some(library) = &subject.environment.library {
        facts.push(Fact::new("library", library));
    }
    if !subject.environment.mocked.is_empty() {
        facts.push(Fact::new("mocked", subject.environment.mocked.join(", ")));
    }
    if let Some(coverage) = &subject.agent.coverage {
        facts.push(Fact::new("lines", coverage));
    }
    facts
}

/// What a finding has besides its message, location and calls.
pub fn finding_facts(finding: &Finding) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(releases) = &finding.pacemaker {
        facts.push(Fact::new("fails", releases));
    }
    for (label, text) in [
        ("expected", &finding.expected),
        (Fact::SEEN, &finding.seen),
        ("then", &finding.consequence),
        (Fact::SOURCE, &finding.authority),
        ("waived", &finding.waiver),
    ] {
        if let Some(text) = text {
            facts.push(Fact::new(label, text));
        }
    }
    if finding.id.as_str() != finding.rule {
        facts.push(Fact::new("id", finding.id.as_str()));
    }
    facts
}

/// A table of the client's writes in each story of a cluster, with its heading first.
pub fn writes_table(subject: &Subject) -> Vec<[String; 4]> {
    let Some(history) = &subject.cluster.history else {
        return Vec::new();
    };
    let mut rows = vec![["story", "acknowledged", "lost", "longest outage"].map(String::from)];
    for story in &history.stories {
        rows.push([
            story.name.clone(),
            story.acknowledged.to_string(),
            story.lost.map_or("?".into(), |lost| lost.to_string()),
            format!("{:.1}s", story.outage),
        ]);
    }
    rows
}

/// Which releases of Pacemaker the subject's results are for.
pub fn describe_releases(subject: &Subject, report: &Report) -> Option<String> {
    if subject.pacemaker.is_empty() {
        return None;
    }
    let remark = match &report.installed_pacemaker {
        Some(installed) if subject.pacemaker == [installed.as_str()] => ", as installed".into(),
        Some(installed) => format!("; {installed} is installed"),
        None => "; none is installed".into(),
    };
    Some(format!(
        "Pacemaker {}{remark}",
        list_versions(&subject.pacemaker)
    ))
}

/// The same for a whole report: one sentence, or one for each group of its subjects.
pub fn release_sentences(report: &Report) -> Vec<String> {
    let mut names_by_releases: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for subject in &report.subjects {
        if let Some(releases) = describe_releases(subject, report) {
            let names = names_by_releases.entry(releases).or_default();
            names.push(&subject.name);
        }
    }
    let mut sentences = Vec::new();
    for (releases, names) in &names_by_releases {
        if names_by_releases.len() > 1 {
            sentences.push(format!("For {releases} ({}).", list(names)));
        } else {
            sentences.push(format!("For {releases}."));
        }
    }
    sentences
}

/// The names of the suite's own tests that passed.
pub fn passed_tests(subject: &Subject) -> Vec<&str> {
    subject
        .results_with(Outcome::Pass)
        .filter(|finding| finding.rule == OWN_TEST.name)
        .map(|finding| finding.key.as_str())
        .collect()
}

/// The path from the working directory, if the file lies below it and that is not the root.
pub fn display_path(file: &str) -> String {
    let working_dir = std::env::current_dir().unwrap_or_default();
    match Path::new(file).strip_prefix(&working_dir) {
        Ok(relative) if working_dir.parent().is_some() => relative.to_string_lossy().into(),
        _ => file.into(),
    }
}

/// `stop -> 1 (error): reason` for a call, and any other step in brackets.
pub fn step_line(step: &ReportedStep) -> String {
    if step.result.is_empty() {
        return format!("({})", step.action);
    }
    match &step.exit_reason {
        Some(reason) => format!("{} -> {}: {reason}", step.action, step.result),
        None => format!("{} -> {}", step.action, step.result),
    }
}

/// All about a finding but its message, as plain lines.
pub fn finding_details(finding: &Finding) -> String {
    let mut lines = Vec::new();
    if let Some(location) = &finding.location {
        let file = display_path(&location.file);
        lines.push(format!(
            "{file}:{}: {}",
            location.line,
            location.excerpt.trim()
        ));
    }
    for Fact { label, text } in finding_facts(finding) {
        lines.push(format!("{label}: {text}"));
    }
    lines.push(transcript(&finding.calls));
    if let Some(command) = &finding.repeat_command {
        lines.push(format!("repeat: {command}"));
    }
    lines.retain(|line| !line.is_empty());
    printable(&lines.join("\n"))
}

/// Each step, with its output below it.
pub fn transcript(steps: &[ReportedStep]) -> String {
    let mut lines = Vec::new();
    for step in steps {
        lines.push(step_line(step));
        lines.extend(step.output.lines().map(|line| format!("  | {line}")));
    }
    lines.join("\n")
}

/// What the matrix's cells mean: its exit codes, then each cell that has several.
pub fn matrix_legend(subject: &Subject) -> Vec<String> {
    if subject.agent.matrix.is_empty() {
        return Vec::new();
    }
    let results = subject.agent.matrix.iter().flat_map(|cell| &cell.results);
    let codes: BTreeSet<i32> = results.filter_map(|result| result.parse().ok()).collect();
    let mut symbols: Vec<String> = codes
        .into_iter()
        .map(|code| Code(code).to_string())
        .collect();
    symbols.push("- (not tried)".into());
    let symbols = symbols.join(", ");

    let mut sentences = vec![format!(
        "Exit codes by the state before the call: {symbols}."
    )];
    for cell in &subject.agent.matrix {
        if let Some(explanation) = &cell.explanation {
            sentences.push(format!(
                "When {}, {} gave {explanation}.",
                cell.state, cell.action
            ));
        }
    }
    sentences
}

pub fn plain_timeline(subject: &Subject) -> String {
    let lines = subject
        .cluster
        .timeline
        .iter()
        .map(|event| format!("{event}\n"));
    lines.collect()
}
