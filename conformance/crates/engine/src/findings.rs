//! Makes findings of the rules' results: each failure that repeats no other, and no green for what was not judged.

use std::collections::HashMap;

use anyhow::Result;
use ocfkit_driver::{Call, Transcript};
use ocfkit_findings::{Finding, Outcome, RuleInfo, UnjudgedCause};
use ocfkit_ocf::{Action, CloneMode};
use ocfkit_source::text::quote_all;

use crate::attempts::Attempts;
use crate::failure::{Failure, NotPassed, RuleResult};
use crate::kinship::{Family, Member};
use crate::lab::CheckContext;
use crate::matrix::Blame;
use crate::rule::{Check, Rule};
use crate::{lines, saving};

/// One rule's run.
pub struct Trial {
    pub rule: &'static Rule,
    pub judged: RuleResult,
    pub transcripts: Vec<Transcript>,
    pub attempts: Attempts,
}

impl Trial {
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        let first = if let Err(NotPassed::Failed(first)) = &self.judged {
            Some(first)
        } else {
            None
        };
        first.into_iter().flat_map(|first| first.all())
    }
}

/// The failures of the rules that are more basic than this one.
pub fn basic_failures<'a>(
    rule: &'a Rule,
    trials: &'a [Trial],
) -> impl Iterator<Item = &'a Failure> {
    trials
        .iter()
        .filter(|trial| rule.needs(trial.rule))
        .flat_map(Trial::failures)
}

/// The rules whose failures account for one that this action has blocked.
pub fn blockers(rule: &Rule, action: &Action, trials: &[Trial]) -> Vec<String> {
    let accounts = |trial: &&Trial| {
        trial
            .failures()
            .any(|failure| rule.needs(trial.rule) || failure.blamed.as_ref() == Some(action))
    };
    trials
        .iter()
        .filter(accounts)
        .map(|trial| trial.rule.name.into())
        .collect()
}

/// The result of a rule that has no failure of its own to show.
pub fn unfailed(rule: &RuleInfo, halt: &NotPassed) -> Finding {
    match halt {
        NotPassed::Failed(failure) => rule.skip(&failure.message),
        NotPassed::Unjudged(why) => rule.unjudged(why.clone()),
        NotPassed::Blocked(_, reason) | NotPassed::LeftOut(reason) => rule.skip(reason),
        NotPassed::Inapplicable(reason) => rule.inapplicable(reason),
        NotPassed::Remark(remark) => rule.pass_with(remark),
    }
}

/// Also returns the cells of the matrix that are to blame.
pub fn of(trials: &[Trial], bench: &CheckContext) -> Result<(Vec<Finding>, Vec<Blame>)> {
    let family = Family::of(
        trials
            .iter()
            .flat_map(|trial| trial.failures().map(|failure| (trial.rule, failure))),
    );
    let by_rule = bench.crew.map(trials, |trial| match &trial.judged {
        Ok(()) => vec![trial.rule.info().pass()],
        Err(NotPassed::Failed(first)) => {
            let open = first
                .unjudged
                .clone()
                .map(|why| trial.rule.info().unjudged(why));
            failed(trial.rule, &family, bench)
                .into_iter()
                .chain(open)
                .collect()
        }
        Err(NotPassed::Blocked(action, reason)) => {
            vec![blocked(trial.rule, action, reason, trials)]
        }
        Err(halt) => vec![unfailed(&trial.rule.info(), halt)],
    })?;
    let mut findings: Vec<Finding> = by_rule.into_iter().flatten().collect();
    point_at_heads(&mut findings);

    let reported = trials
        .iter()
        .flat_map(|trial| family.of_rule(trial.rule))
        .filter(|it| !it.is_repetition());
    let blamed = reported.filter_map(|member| Some((member.failure.cell.clone()?, member.level)));
    Ok((findings, blamed.collect()))
}

fn blocked(rule: &Rule, action: &Action, reason: &str, trials: &[Trial]) -> Finding {
    let blocked_by = blockers(rule, action, trials);
    if blocked_by.is_empty() {
        return rule.info().unjudged(
            UnjudgedCause::Subject.because(format!("{reason}, and no rule in this run says why")),
        );
    }
    // An optional action that is missing leaves nothing to judge.
    let bars_a_state = action.op().is_some() || action.observes();
    Finding {
        blocked_by: if bars_a_state { blocked_by } else { Vec::new() },
        ..rule.info().skip(reason)
    }
}

fn failed(rule: &Rule, family: &Family, bench: &CheckContext) -> Vec<Finding> {
    let (repetitions, own): (Vec<&Member>, Vec<&Member>) =
        family.of_rule(rule).partition(|it| it.is_repetition());
    if own.is_empty() {
        let original = family.original_of(repetitions[0]).rule.name;
        return vec![
            rule.info()
                .skip(format!("its failure follows from that of {original}")),
        ];
    }
    let mut failures: Vec<Failure> = own.iter().map(|member| member.failure.clone()).collect();
    lines::locate(bench, rule, &mut failures);

    // Failures of one rule are taken to have one cause if the same action goes wrong in the same way.
    let mut first_of_way = HashMap::new();
    let mut findings: Vec<Finding> = Vec::new();
    for (member, failure) in own.into_iter().zip(&failures) {
        let last = failure.transcript.calls().next_back().map(|(_, call)| call);
        // The rest of a reason tends to quote the value.
        let reason = last
            .and_then(Call::exit_reason)
            .and_then(|it| Some(it.split(' ').next()?.to_owned()));
        let answer = (&failure.blamed, last.map(Call::brief_result), reason);
        let way = (
            member.level,
            answer,
            &failure.expected,
            failure.family,
            failure.place.as_ref().map(|it| it.line),
        );
        let first = *first_of_way.entry(way).or_insert(findings.len());

        let suspect = family
            .suspect_of(member)
            .map(|suspect| id_of(suspect.rule, suspect.failure));
        let like = suspect.or(findings.get(first).map(|first| first.id.clone()));
        findings.push(Finding {
            like,
            ..report(rule, failure, bench)
        });
    }
    findings
}

/// A failure that is like one that is like a third is shown with the third.
fn point_at_heads(findings: &mut [Finding]) {
    let mut heads: HashMap<String, String> = HashMap::new();
    for failure in findings
        .iter()
        .filter(|finding| finding.outcome == Outcome::Fail)
    {
        heads
            .entry(failure.id.clone())
            .or_insert(failure.like.clone().unwrap_or(failure.id.clone()));
    }
    for like in findings.iter_mut().flat_map(|finding| &mut finding.like) {
        *like = heads.get(like).unwrap_or(like).clone();
    }
}

pub fn id_of(rule: &Rule, failure: &Failure) -> String {
    rule.info().fail("").about(&failure.varied).id
}

/// A rule that goes through a sequence has one id for all its steps.
fn site_of(rule: &Rule, failure: &Failure) -> Option<String> {
    let is_sequence = matches!(
        rule.check,
        Check::Static(_) | Check::LifeCycle(_) | Check::Stress(_)
    );
    let call = failure
        .last_call()
        .filter(|_| is_sequence && failure.blamed.is_some());
    failure
        .site
        .clone()
        .or(call.map(|call| format!("{} on a {} resource", call.action, call.state)))
}

pub fn report(
    rule: &Rule,
    failure: &Failure,
    CheckContext { rig, survey, .. }: &CheckContext,
) -> Finding {
    let transcript = &failure.transcript;
    let length = failure.transcript.entries.len();
    let is_usual_mode = survey.mode == CloneMode::natural(&rig.metadata, rig.settings.plain);
    let replay = transcript
        .words(length)
        .filter(|_| failure.replayable)
        .and_then(|words| {
            let plain = survey.mode == CloneMode::Plain && !is_usual_mode;
            Some(format!(
                "{} {}",
                rig.settings
                    .run_command(&rig.agent, plain, transcript.is_unprepared)?,
                quote_all(&words)
            ))
        });
    let maker = Some(transcript.maker).filter(|it| !it.is_empty() && *it != rule.name);
    let rerun = maker.map(|it| {
        format!(
            "{} --only {},{it}",
            rig.settings.check_command(&rig.agent),
            rule.name
        )
    });
    let is_to_blame = |call: &&Call| {
        failure
            .blamed
            .as_ref()
            .map_or(rule.is_watch(), |action| call.action == *action)
    };
    let ending = || {
        rig.place_of(
            transcript
                .calls()
                .map(|(_, call)| call)
                .rfind(is_to_blame)?,
        )
    };
    let finding = rule.info().fail(&failure.message).about(&failure.varied);
    Finding {
        level: failure.level_under(rule.level),
        site: site_of(rule, failure),
        expected: Some(failure.expected.clone()),
        seen: Some(failure.seen.clone()),
        consequence: failure.consequence.clone(),
        calls: transcript.steps(length, &rig.settings.secrets()),
        repeat: replay.or(rerun),
        place: failure.place.clone().or_else(ending),
        test: saving::steps(rule, failure, &finding.id, is_usual_mode),
        ..finding
    }
}
