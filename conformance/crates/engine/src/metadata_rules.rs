//! Applies the rules that need nothing but an agent's metadata and its source.

use std::collections::HashMap;

use ocfkit_driver::MetadataCall;
use ocfkit_findings::{
    Finding, Level, Outcome, ReportedStep, RuleInfo, Selection, Subject, Unjudged, UnjudgedCause,
};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, Code, State, reaction};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{printable, shorten};

use crate::diagnostics::find_diagnostics;
use crate::outcome::{NotPassed, RuleResult};
use crate::reporting::findings::finding_without_failure;
use crate::rule::{Check, Rule};
use crate::rule_set::RuleSet;

const SHOWN_LINES: usize = 4;
const SHOWN_LINE_LENGTH: usize = 200;

impl RuleSet {
    /// A subject with the results of those `rules` that the meta-data call settles.
    pub(crate) fn judge_metadata(
        &self,
        name: String,
        call: &MetadataCall,
        rules: &[&Rule],
        selection: &Selection,
    ) -> Subject {
        let mut judged = Vec::new();
        let mut is_refused = false;
        for rule in rules {
            // Unlike the others, these take time.
            if rule.reads_source() && !selection.runs(rule.name) {
                judged.push((rule, NotPassed::left_out("")));
                continue;
            }
            let Some(result) = find_flaws(call, rule) else {
                continue;
            };
            if let Ok(flaws) = &result
                && selection.runs(rule.name)
            {
                is_refused |= flaws.iter().any(|flaw| !flaw.is_tolerated);
            }
            judged.push((rule, result));
        }
        // Only a fault of the agent's own stands for the rules that it blocks.
        let is_agents_fault = is_refused && !call.lacks_dependency;

        let mut subject = Subject::new(name);
        subject.agent.interface = call.interface();
        subject.file = Some(call.document.file.clone());
        for (rule, result) in judged {
            let info = rule.info();
            match result {
                Ok(flaws) if flaws.is_empty() => subject.results.push(info.pass()),
                Ok(flaws) => subject.results.extend(report_flaws(rule, flaws, call)),
                Err(NotPassed::Blocked { .. }) if !is_agents_fault => {
                    subject.results.push(info.unjudged(why_no_metadata(call)))
                }
                Err(NotPassed::Blocked { reason, .. }) if !rule.is_lint() => {
                    let mut finding = info.skip(reason);
                    finding.blocked_by = self.rules_about_the_call();
                    subject.results.push(finding);
                }
                Err(other) => subject.results.push(finding_without_failure(&info, &other)),
            }
        }
        subject
    }

    fn rules_about_the_call(&self) -> Vec<String> {
        self.rules()
            .filter(|rule| matches!(rule.check, Check::MetadataCall(_)))
            .map(|rule| rule.name.into())
            .collect()
    }

    /// Once it is accepted that there is no metadata, that stands for the other rules about
    /// metadata.
    ///
    /// The rules that call the agent are then blocked by that failure, which a baseline covers and
    /// a waiver does not.
    pub fn excuse_blocked_rules(&self, subject: &mut Subject) {
        let about_the_call = self.rules_about_the_call();
        let is_excused = subject.results.iter().any(|finding| {
            let is_accepted = finding.known || finding.outcome == Outcome::Waived;
            is_accepted && about_the_call.contains(&finding.rule)
        });
        if subject.agent.interface.is_some() || !is_excused {
            return;
        }
        for finding in &mut subject.results {
            if finding.unjudged != Some(UnjudgedCause::Subject) {
                continue;
            }
            finding.unjudged = None;
            if !self.rule_of(&finding.rule).is_some_and(Rule::is_lint) {
                finding.blocked_by = about_the_call.clone();
            }
        }
    }
}

/// `None` for a rule that must call the agent, and can.
fn find_flaws(call: &MetadataCall, rule: &Rule) -> Option<RuleResult<Vec<Flaw>>> {
    if let Check::MetadataCall(check) = rule.check {
        return Some(Ok(check(call)));
    }
    let Some(metadata) = call.usable_metadata() else {
        return Some(NotPassed::blocked(
            &Action::MetaData,
            "there is no metadata to go by",
        ));
    };
    match rule.check {
        Check::SuccessfulMetadataCall(check) => Some(check(call)),
        Check::Metadata(_) | Check::ShellSource(_) if metadata.is_fence_agent() => {
            Some(NotPassed::inapplicable("it is a fence agent"))
        }
        Check::Metadata(check) | Check::AnyMetadata(check) => Some(Ok(check(metadata))),
        Check::ShellSource(check) => Some(
            match call.source().and_then(|source| source.shell.as_ref()) {
                Some(shell) => Ok(check(shell, metadata)),
                None => NotPassed::inapplicable("it is no shell script that ocfkit can read"),
            },
        ),
        Check::Linter(check) => Some(match call.source() {
            Some(source) => check(source),
            None => NotPassed::inapplicable("it is no shell or Python script that ocfkit can read"),
        }),
        _ => None,
    }
}

fn why_no_metadata(call: &MetadataCall) -> Unjudged {
    let mut reason = call.failure_message().unwrap_or_default();
    if call.lacks_dependency {
        reason += "; build the source tree or install what it needs, or give `ocfkit check` a --setup that does";
    }
    UnjudgedCause::Subject.because(reason)
}

/// Flaws that a report shows together.
#[derive(PartialEq, Eq, Hash)]
struct FlawGroup {
    level: Level,
    kind: Option<String>,
}

/// One failure for each flaw. Those of one kind point at the first, so that reports say it once.
fn report_flaws(rule: &Rule, flaws: Vec<Flaw>, call: &MetadataCall) -> Vec<Finding> {
    let source = rule.reads_source().then(|| call.source()).flatten();
    let document = source.map_or(&call.document, |source| &source.document);
    let rule = &rule.info();
    let mut numbered = Subject::default();
    let mut groups = Vec::new();
    for flaw in flaws {
        let level = level_of(&flaw, rule, call);
        groups.push(FlawGroup {
            level,
            kind: flaw.kind.clone(),
        });
        let mut finding = rule.fail_at(flaw, document);
        finding.level = level;
        add_failed_call(&mut finding, call);
        numbered.results.push(finding);
    }
    numbered.number_twins();

    let mut first_ids = HashMap::new();
    for (finding, group) in numbered.results.iter_mut().zip(groups) {
        // Without kinds, each grave flaw stands alone, and all milder ones are one group.
        if group.kind.is_none() && group.level == Level::Must {
            continue;
        }
        finding.same_cause_as = first_ids.get(&group).cloned();
        first_ids.entry(group).or_insert_with(|| finding.id.clone());
    }
    numbered.results
}

fn level_of(flaw: &Flaw, rule: &RuleInfo, call: &MetadataCall) -> Level {
    if flaw.is_tolerated {
        Level::Advice
    } else if call.lacks_dependency {
        Level::Should
    } else {
        rule.level
    }
}

/// Adds the call, with what it wrote, if it gave no metadata.
fn add_failed_call(finding: &mut Finding, call: &MetadataCall) {
    let is_silent_success = call.call_failure.is_none() && call.stderr.trim().is_empty();
    if call.usable_metadata().is_some() || is_silent_success {
        return;
    }
    let result = match &call.call_failure {
        Some(failure) => failure.trim_start_matches("gave ").into(),
        None => Code::SUCCESS.to_string(),
    };
    finding.calls = vec![ReportedStep {
        action: Action::MetaData.to_string(),
        result,
        output: shown_output(call),
        ..ReportedStep::default()
    }];
    let reaction = reaction::describe(&Action::MetaData, None, State::Stopped);
    finding.consequence = Some(format!("Pacemaker {reaction}"));

    let diagnostics = find_diagnostics(&call.stderr, call.document.file.as_ref());
    let no_secrets = Secrets::from_pairs([]);
    if let Some(location) = diagnostics
        .iter()
        .find_map(|diagnostic| diagnostic.location(&no_secrets))
    {
        finding.location = Some(location);
    }
}

/// A shell names the cause in its first complaint and Python in its last, so both ends of standard
/// error are kept.
fn shown_output(call: &MetadataCall) -> String {
    let mut complaints: Vec<&str> = call.stderr.lines().collect();
    if complaints.len() > 2 * SHOWN_LINES {
        let middle = SHOWN_LINES..complaints.len() - SHOWN_LINES;
        complaints.splice(middle, ["…"]);
    }
    let printed = call.document.text.lines().take(SHOWN_LINES);
    let lines: Vec<String> = printed
        .chain(complaints)
        .map(|line| shorten(&printable(line), SHOWN_LINE_LENGTH))
        .collect();
    lines.join("\n")
}
