//! Applies the rules that need nothing but an agent's metadata.

use std::collections::HashMap;

use ocfkit_driver::MetadataCall;
use ocfkit_findings::{
    Finding, Level, Outcome, ReportedStep, RuleInfo, Selection, Subject, Unjudged, UnjudgedCause,
};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, Code, State};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{printable, shorten};

use crate::diagnostics;
use crate::failure::{NotPassed, RuleResult};
use crate::findings::unfailed;
use crate::rule::{Check, Rule};

const SHOWN_LINES: usize = 4;

/// `None` for a rule that must drive the agent, and can.
fn flaws(description: &MetadataCall, rule: &Rule) -> Option<RuleResult<Vec<Flaw>>> {
    Some(match (&rule.check, description.usable()) {
        (Check::Call(check), _) => Ok(check(description)),
        (_, None) => NotPassed::blocked(&Action::MetaData, "there is no metadata to go by"),
        (Check::Description(check), _) => check(description),
        (Check::Document(_), Some(metadata)) if metadata.is_fence_agent() => {
            NotPassed::inapplicable("it is a fence agent")
        }
        (Check::Document(check) | Check::AnyDocument(check), Some(metadata)) => Ok(check(metadata)),
        _ => return None,
    })
}

/// A subject with the results that the description settles.
pub fn judge(
    name: String,
    description: &MetadataCall,
    rules: &[&Rule],
    selection: &Selection,
) -> Subject {
    let judged: Vec<_> = rules
        .iter()
        .filter_map(|rule| Some((*rule, flaws(description, rule)?)))
        .collect();
    let is_refused = |flaws: &Vec<Flaw>| flaws.iter().any(|flaw| !flaw.is_tolerated);
    // Only a fault of the agent's own stands for the rules that it blocks.
    let is_blamed = !description.lacks_dependency
        && judged
            .iter()
            .any(|(rule, flaws)| selection.runs(rule.name) && flaws.as_ref().is_ok_and(is_refused));
    let mut results = Vec::new();
    for (rule, judged) in judged {
        let drives_agent = !rule.is_lint();
        let rule = rule.info();
        match judged {
            Ok(flaws) if flaws.is_empty() => results.push(rule.pass()),
            Ok(flaws) => results.extend(failures(&rule, flaws, description)),
            Err(NotPassed::Blocked(..)) if !is_blamed => {
                results.push(rule.unjudged(obstacle(description)))
            }
            Err(NotPassed::Blocked(_, reason)) if drives_agent => results.push(Finding {
                blocked_by: rules_about_the_call(),
                ..rule.skip(reason)
            }),
            Err(halt) => results.push(unfailed(&rule, &halt)),
        }
    }
    let interface = description.interface();
    let file = Some(description.document.file.clone());
    Subject {
        results,
        interface,
        file,
        ..Subject::named(name)
    }
}

fn rules_about_the_call() -> Vec<String> {
    super::rules::all()
        .filter(|rule| matches!(rule.check, Check::Call(_)))
        .map(|rule| rule.name.into())
        .collect()
}

/// Once it is accepted that there is no metadata, that stands for the other rules about metadata.
///
/// The rules that drive the agent are then blocked by that failure, which a baseline covers and a waiver does not.
pub fn excuse_blocked_rules(subject: &mut Subject) {
    let about_the_call = rules_about_the_call();
    let is_accepted = |finding: &Finding| finding.known || finding.outcome == Outcome::Waived;
    let is_excused = subject
        .results
        .iter()
        .any(|it| is_accepted(it) && about_the_call.contains(&it.rule));
    if subject.interface.is_some() || !is_excused {
        return;
    }
    for finding in subject
        .results
        .iter_mut()
        .filter(|finding| finding.unjudged == Some(UnjudgedCause::Subject))
    {
        finding.unjudged = None;
        if !super::rules::all().any(|rule| rule.name == finding.rule && rule.is_lint()) {
            finding.blocked_by = about_the_call.clone();
        }
    }
}

fn obstacle(description: &MetadataCall) -> Unjudged {
    let mut reason = description.trouble().unwrap_or_default();
    if description.lacks_dependency {
        reason += "; build the source tree or install what it needs, or give `ocfkit check` a --setup that does";
    }
    UnjudgedCause::Subject.because(reason)
}

/// One failure for each flaw. Those of one kind point at the first, so that reports say it once.
fn failures(rule: &RuleInfo, flaws: Vec<Flaw>, description: &MetadataCall) -> Vec<Finding> {
    let mut subject = Subject::default();
    let mut kinds = Vec::new();
    for flaw in flaws {
        let level = match () {
            () if flaw.is_tolerated => Level::Advice,
            () if description.lacks_dependency => Level::Should,
            () => rule.level,
        };
        // A milder rule that names no kinds has only one.
        let kind = flaw
            .kind
            .clone()
            .or_else(|| (level != Level::Must).then(String::new));
        kinds.push(kind.map(|kind| (level, kind)));
        let finding = Finding {
            level,
            ..rule.fail_at(flaw, &description.document)
        };
        subject.results.push(with_call(finding, description));
    }
    subject.number_twins();
    let mut first_ids: HashMap<(Level, String), String> = HashMap::new();
    for (finding, kind) in subject.results.iter_mut().zip(kinds) {
        let Some(kind) = kind else { continue };
        finding.like = first_ids.get(&kind).cloned();
        first_ids.entry(kind).or_insert_with(|| finding.id.clone());
    }
    subject.results
}

/// Adds the call, with what it wrote, if it gave no metadata.
fn with_call(finding: Finding, description: &MetadataCall) -> Finding {
    let is_silent_success =
        description.call_failure.is_none() && description.stderr.trim().is_empty();
    if description.usable().is_some() || is_silent_success {
        return finding;
    }
    let result = match &description.call_failure {
        Some(failure) => failure.trim_start_matches("gave ").into(),
        None => Code(0).to_string(),
    };
    let call = ReportedStep {
        action: Action::MetaData.to_string(),
        result,
        output: output(description),
        ..ReportedStep::default()
    };
    let consequence = Some(format!(
        "Pacemaker {}",
        ocfkit_ocf::reaction::to(&Action::MetaData, None, State::Stopped)
    ));
    let complaints = diagnostics::among(&description.stderr, description.document.file.as_ref());
    let place = complaints
        .iter()
        .find_map(|it| it.place(&Secrets::among([])))
        .or(finding.place);
    Finding {
        place,
        calls: vec![call],
        consequence,
        ..finding
    }
}

/// A shell names the cause in its first complaint and Python in its last, so both ends of standard error are kept.
fn output(description: &MetadataCall) -> String {
    let mut complaints: Vec<&str> = description.stderr.lines().collect();
    if complaints.len() > 2 * SHOWN_LINES {
        complaints.splice(SHOWN_LINES..complaints.len() - SHOWN_LINES, ["…"]);
    }
    let lines = description
        .document
        .text
        .lines()
        .take(SHOWN_LINES)
        .chain(complaints);
    lines
        .map(|line| shorten(&printable(line), 200))
        .collect::<Vec<_>>()
        .join("\n")
}
