//! What all forms of a report say alike.

use std::collections::{BTreeMap, HashMap};

use ocfkit_findings::{Finding, Level, OWN_TEST, Outcome, Report, ReportedStep, RuleInfo, Subject};
use ocfkit_ocf::pacemaker::spans;
use ocfkit_source::text::list;

pub struct Rendering<'a> {
    pub report: &'a Report,
    pub rules: &'a [RuleInfo],
    /// The mildest level that fails the run.
    pub deny: Level,
    pub verbose: bool,
}

/// Failed and waived results, the gravest first.
pub fn failures(subject: &Subject) -> Vec<&Finding> {
    let mut all: Vec<&Finding> = subject
        .with(Outcome::Fail)
        .chain(subject.with(Outcome::Waived))
        .collect();
    all.sort_by_key(|finding| {
        (
            finding.outcome == Outcome::Waived,
            finding.known,
            finding.level,
        )
    });
    all
}

/// Groups the failures that seem to have one cause, in the order in which each cause first comes.
pub fn by_cause(failures: Vec<&Finding>) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    let mut group_of_cause: HashMap<_, usize> = HashMap::new();
    for failure in failures {
        let cause = (
            failure.like.as_ref().unwrap_or(&failure.id),
            failure.outcome == Outcome::Waived,
            failure.known,
        );
        match group_of_cause
            .get(&cause)
            .filter(|_| failure.like.is_some())
        {
            Some(&group) => groups[group].push(failure),
            None => {
                group_of_cause.insert(cause, groups.len());
                groups.push(vec![failure]);
            }
        }
    }
    groups
}

/// What the subject ran with and how much of it ran, each with its label.
pub fn circumstances(subject: &Subject) -> Vec<(&'static str, String)> {
    let mocked = (!subject.mocked.is_empty()).then(|| subject.mocked.join(", "));
    let all = [
        ("lacks", subject.lacks.clone()),
        (
            "recipe",
            subject
                .recipe
                .as_ref()
                .map(|source| format!("its parameters and set-up are {source}")),
        ),
        (
            "had",
            (!subject.equipment.is_empty()).then(|| list(&subject.equipment)),
        ),
        ("library", subject.library.clone()),
        ("mocked", mocked),
        ("lines", subject.coverage.as_ref().map(ToString::to_string)),
    ];
    all.into_iter()
        .filter_map(|(label, text)| Some((label, text?)))
        .collect()
}

/// A table of the writes in each story, with its heading first.
pub fn chapters(subject: &Subject) -> Vec<[String; 4]> {
    let Some(history) = &subject.history else {
        return Vec::new();
    };
    let rows = history.stories.iter().map(|it| {
        let lost = it.lost.map_or("?".into(), |lost| lost.to_string());
        [
            it.name.clone(),
            it.acknowledged.to_string(),
            lost,
            format!("{:.1}s", it.outage),
        ]
    });
    [["story", "acknowledged", "lost", "longest outage"].map(String::from)]
        .into_iter()
        .chain(rows)
        .collect()
}

/// Which Pacemaker the subject's results are for.
pub fn answered_for(subject: &Subject, report: &Report) -> Option<String> {
    let remark = match &report.installed_pacemaker {
        Some(installed) if subject.pacemaker == [&**installed] => ", as installed".into(),
        Some(installed) => format!("; {installed} is installed"),
        None => "; none is installed".into(),
    };
    (!subject.pacemaker.is_empty())
        .then(|| format!("Pacemaker {}{remark}", spans(&subject.pacemaker)))
}

/// The same for a whole report: one sentence, or one for each group of its subjects.
pub fn all_answered_for(report: &Report) -> Vec<String> {
    let mut groups: BTreeMap<String, Vec<&str>> = Default::default();
    for (words, subject) in report
        .subjects
        .iter()
        .filter_map(|it| Some((answered_for(it, report)?, it)))
    {
        groups.entry(words).or_default().push(&subject.name);
    }
    let whose = |names: &[&str]| {
        if groups.len() > 1 {
            format!(" ({})", list(names))
        } else {
            String::new()
        }
    };
    groups
        .iter()
        .map(|(words, names)| format!("For {words}{}.", whose(names)))
        .collect()
}

pub fn passed_tests(subject: &Subject) -> impl Iterator<Item = &Finding> {
    subject
        .with(Outcome::Pass)
        .filter(|it| it.rule == OWN_TEST.name)
}

/// A file from the working directory, if it lies there.
pub fn nearby(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = std::path::Path::new(file);
    path.strip_prefix(&here)
        .ok()
        .filter(|_| here.parent().is_some())
        .unwrap_or(path)
        .to_string_lossy()
        .into()
}

pub const TALLIES: [&str; 6] = [
    "passed",
    "failed",
    "skipped",
    "waived",
    "not applicable",
    "not judged",
];

/// How many results of a level have each outcome.
pub fn tally<'a>(results: impl IntoIterator<Item = &'a Finding>, level: Level) -> [usize; 6] {
    let mut counts = [0; 6];
    for finding in results.into_iter().filter(|finding| finding.level == level) {
        let kind_of_skip = finding
            .unjudged
            .map(|_| 5)
            .or(finding.inapplicable.then_some(4));
        counts[kind_of_skip.unwrap_or(finding.outcome as usize)] += 1;
    }
    counts
}

pub fn step_line(step: &ReportedStep) -> String {
    let reason = step
        .exit_reason
        .as_ref()
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    if step.result.is_empty() {
        format!("({})", step.action)
    } else {
        format!("{} -> {}{reason}", step.action, step.result)
    }
}

/// A finding's particulars, each with its label.
pub fn particulars(finding: &Finding) -> Vec<(&'static str, String)> {
    let releases = finding.pacemaker.as_ref().map(ToString::to_string);
    let all = [
        ("fails", &releases),
        ("expected", &finding.expected),
        ("seen", &finding.seen),
        ("then", &finding.consequence),
        ("source", &finding.authority),
        ("waived", &finding.waiver),
    ];
    let id = (finding.id != finding.rule).then(|| ("id", finding.id.clone()));
    all.into_iter()
        .filter_map(|(label, value)| Some((label, value.clone()?)))
        .chain(id)
        .collect()
}

/// All about a finding, as plain lines.
pub fn details(finding: &Finding) -> String {
    let mut lines: Vec<String> = finding
        .place
        .iter()
        .map(|place| {
            format!(
                "{}:{}: {}",
                nearby(&place.file),
                place.line,
                place.excerpt.trim()
            )
        })
        .collect();
    lines.extend(
        particulars(finding)
            .into_iter()
            .map(|(label, value)| format!("{label}: {value}")),
    );
    lines.push(transcript(&finding.calls));
    lines.extend(
        finding
            .repeat
            .iter()
            .map(|command| format!("repeat: {command}")),
    );
    lines.retain(|line| !line.is_empty());
    ocfkit_source::text::printable(&lines.join("\n"))
}

pub fn transcript(steps: &[ReportedStep]) -> String {
    let lines = steps.iter().flat_map(|step| {
        [step_line(step)]
            .into_iter()
            .chain(step.output.lines().map(|line| format!("  | {line}")))
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// What the matrix's cells mean: its codes, then each cell that has several.
pub fn legend(subject: &Subject) -> Vec<String> {
    let results = subject.matrix.iter().flat_map(|cell| &cell.results);
    let codes: std::collections::BTreeSet<i32> =
        results.filter_map(|result| result.parse().ok()).collect();
    let codes = codes
        .into_iter()
        .map(|code| format!("{}, ", ocfkit_ocf::Code(code)));
    let key = format!(
        "Exit codes by the state before the call: {}- (not tried).",
        codes.collect::<String>()
    );
    let mixed = subject.matrix.iter().filter_map(|it| {
        Some(format!(
            "When {}, {} gave {}.",
            it.state,
            it.action,
            it.explanation.as_ref()?
        ))
    });
    (!subject.matrix.is_empty())
        .then_some(key)
        .into_iter()
        .chain(mixed)
        .collect()
}

pub fn timeline(subject: &Subject) -> String {
    subject
        .timeline
        .iter()
        .map(|event| format!("{event}\n"))
        .collect()
}
