//! Makes findings of the rules' results: each failure that repeats no other, and no green for what
//! was not judged.

use anyhow::Result;
use ocfkit_findings::{Finding, RuleInfo, UnjudgedCause};
use ocfkit_ocf::Action;
use ocfkit_source::document::SourceLocation;

use super::causes::CauseGraph;
use super::finished_rule::{FinishedRule, blocking_rules, id_of};
use super::grouping::{AlikeFailures, Symptom, Trigger, point_at_group_leaders};
use super::matrix::BlamedCell;
use super::{lines, saved_test};
use crate::context::CheckContext;
use crate::experiment::Experiment;
use crate::outcome::{Failure, NotPassed};
use crate::rule::Rule;

pub struct Findings {
    pub all: Vec<Finding>,
    pub blamed_cells: Vec<BlamedCell>,
}

pub fn from_finished_rules(
    finished_rules: &[FinishedRule],
    check: &CheckContext,
) -> Result<Findings> {
    let causes = CauseGraph::new(finished_rules);
    // Finding the lines of failures calls the agent again, so the rules go side by side.
    let by_rule = check.workers.map(finished_rules, |finished| {
        let info = finished.rule.info();
        match &finished.run.result {
            Ok(()) => match &finished.run.remark {
                Some(remark) => vec![info.pass_with(remark)],
                None => vec![info.pass()],
            },
            Err(NotPassed::Failed(failures)) => {
                let mut findings = report_failures(finished.rule, &causes, check);
                if let Some(why) = &failures.unjudged {
                    findings.push(info.unjudged(why.clone()));
                }
                findings
            }
            Err(NotPassed::Blocked { by, reason }) => {
                vec![report_blocked(finished.rule, by, reason, finished_rules)]
            }
            Err(other) => vec![finding_without_failure(&info, other)],
        }
    })?;
    let mut all: Vec<Finding> = by_rule.into_iter().flatten().collect();
    point_at_group_leaders(&mut all);

    let mut blamed_cells = Vec::new();
    for related in causes.all() {
        if let Some(position) = &related.failure.cell
            && !related.is_repetition()
        {
            blamed_cells.push(BlamedCell {
                position: position.clone(),
                level: related.level,
            });
        }
    }
    Ok(Findings { all, blamed_cells })
}

/// The result of a rule that did not pass, and has no failure of its own to show.
pub fn finding_without_failure(rule: &RuleInfo, not_passed: &NotPassed) -> Finding {
    match not_passed {
        NotPassed::Failed(failures) => rule.skip(&failures.gravest().message),
        NotPassed::Unjudged(why) => rule.unjudged(why.clone()),
        NotPassed::Blocked { reason, .. } | NotPassed::LeftOut(reason) => rule.skip(reason),
        NotPassed::Inapplicable(reason) => rule.inapplicable(reason),
    }
}

fn report_blocked(
    rule: &Rule,
    action: &Action,
    reason: &str,
    finished_rules: &[FinishedRule],
) -> Finding {
    let blocked_by = blocking_rules(rule, action, finished_rules);
    if blocked_by.is_empty() {
        let reason = format!("{reason}, and no rule in this run says why");
        return rule.info().unjudged(UnjudgedCause::Subject.because(reason));
    }
    let mut finding = rule.info().skip(reason);
    // An optional action that is missing leaves nothing to judge.
    if action.op().is_some() || action.is_monitor() {
        finding.blocked_by = blocked_by;
    }
    finding
}

fn report_failures(rule: &Rule, causes: &CauseGraph, check: &CheckContext) -> Vec<Finding> {
    let (repetitions, own): (Vec<_>, Vec<_>) = causes
        .failures_of(rule)
        .partition(|related| related.is_repetition());
    if own.is_empty() {
        let original = causes.original_of(repetitions[0]).rule.name;
        return vec![
            rule.info()
                .skip(format!("its failure follows from that of {original}")),
        ];
    }
    let mut failures: Vec<Failure> = own.iter().map(|related| related.failure.clone()).collect();
    lines::locate(check, rule, &mut failures);

    let mut groups = AlikeFailures::default();
    let mut findings = Vec::new();
    for (related, failure) in own.into_iter().zip(&failures) {
        let mut finding = report_failure(rule, failure, check);
        let earlier = groups.enter(
            &finding.id,
            Symptom::new(rule, failure),
            Trigger::of(rule, related.failure),
        );
        finding.same_cause_as = match causes.suspected_cause_of(related) {
            Some(suspect) => Some(id_of(suspect.rule, suspect.failure)),
            None => earlier,
        };
        findings.push(finding);
    }
    findings
}

pub fn report_failure(rule: &Rule, failure: &Failure, check: &CheckContext) -> Finding {
    let transcript = &failure.transcript;
    let id = id_of(rule, failure);
    Finding {
        id: id.clone(),
        level: failure.level_within(rule.level),
        site: site_of(rule, failure),
        expected: Some(failure.expected.to_string()),
        seen: Some(failure.seen.clone()),
        consequence: failure.consequence.clone(),
        calls: transcript
            .reported_steps(transcript.entries.len(), &check.fixture.settings.secrets()),
        repeat_command: repeat_command(rule, failure, check),
        location: location_of(rule, failure, check),
        test_steps: saved_test::steps_for(rule, failure, &id, check.first_life_cycle),
        ..rule.info().fail(&failure.message)
    }
}

/// A rule that goes through a sequence has one id for all its steps, so the site names the call.
fn site_of(rule: &Rule, failure: &Failure) -> Option<String> {
    if failure.site.is_some() || !rule.is_sequence() || failure.blamed_action.is_none() {
        return failure.site.clone();
    }
    let call = failure.last_call()?;
    Some(format!("{} on a {} resource", call.action, call.state))
}

/// `None` if a check with only this rule is the way to repeat it.
fn repeat_command(rule: &Rule, failure: &Failure, check: &CheckContext) -> Option<String> {
    if failure.shows_in_run
        && let Some(experiment) = Experiment::from_replayable(&failure.transcript)
        && let Some(command) = experiment.repeat_command(check)
    {
        return Some(command);
    }
    let other_rule = saved_test::other_rule_that_called(rule, failure)?;
    let command = check.fixture.settings.check_command(&check.fixture.agent);
    Some(format!("{command} --only {},{other_rule}", rule.name))
}

fn location_of(rule: &Rule, failure: &Failure, check: &CheckContext) -> Option<SourceLocation> {
    if failure.location.is_some() {
        return failure.location.clone();
    }
    let (_, blamed_call) =
        failure
            .transcript
            .calls()
            .rfind(|(_, call)| match &failure.blamed_action {
                Some(action) => call.action == *action,
                None => rule.judges_earlier_calls(),
            })?;
    check.fixture.locate_call(blamed_call)
}
