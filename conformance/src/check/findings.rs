//! Makes findings of the rules' results: one for each cause, and no green for what was not judged.

use std::collections::HashMap;

use super::failure::{Failure, Halt, Judged};
use super::lab::Bench;
use super::matrix::Blame;
use super::rule::Rule;
use super::saving;
use crate::driver::{Call, Mode, Transcript};
use crate::finding::{Finding, Hindrance, Level, RuleInfo};
use crate::ocf::Action;
use crate::text::quote_all;

/// One rule's run.
pub struct Trial {
    pub rule: &'static Rule,
    pub judged: Judged,
    pub transcripts: Vec<Transcript>,
}

impl Trial {
    pub fn failure(&self) -> Option<(&Failure, Level)> {
        let Err(Halt::Failed(failure)) = &self.judged else { return None };
        Some((failure, failure.level_under(self.rule.level)))
    }
}

/// A needed rule that failed at this level, or a graver one.
pub fn follows_from(rule: &Rule, level: Level, trials: &[Trial]) -> Option<&'static str> {
    let needed = trials.iter().filter(|trial| rule.needs.split(' ').any(|name| name == trial.rule.name));
    needed.filter(|it| it.failure().is_some_and(|(_, other)| other <= level)).map(|it| it.rule.name).next()
}

/// Whether a failure accounts for a rule that this action has blocked.
pub fn is_explained(rule: &Rule, action: &Action, trials: &[Trial]) -> bool {
    follows_from(rule, Level::Advice, trials).is_some()
        || trials.iter().filter_map(Trial::failure).any(|(failure, _)| failure.blamed.as_ref() == Some(action))
}

/// The result of a rule that has no failure of its own to show.
pub fn unfailed(rule: &RuleInfo, halt: &Halt) -> Finding {
    match halt {
        Halt::Failed(failure) => rule.skip(&failure.message),
        Halt::Unjudged(why) => rule.unjudged(why.clone()),
        Halt::Blocked(_, reason) | Halt::LeftOut(reason) => rule.skip(reason),
        Halt::Inapplicable(reason) => rule.inapplicable(reason),
        Halt::Remark(remark) => rule.pass_with(remark),
    }
}

/// Also returns the cells of the matrix that are to blame.
pub fn of(trials: &[Trial], bench: &Bench) -> (Vec<Finding>, Vec<Blame>) {
    let (mut causes, mut findings, mut blamed) = (HashMap::new(), Vec::new(), Vec::new());
    let mut by_gravity: Vec<&Trial> = trials.iter().collect();
    by_gravity.sort_by_key(|trial| trial.failure().map(|(_, level)| level));
    for trial in by_gravity {
        let (rule, info) = (trial.rule, &trial.rule.info());
        let finding = match (trial.failure(), &trial.judged) {
            (Some((first, _)), _) => {
                let (mut own, mut leader) = (Vec::new(), None);
                for failure in first.all() {
                    let level = failure.level_under(rule.level);
                    let first_of_cause = || Some(*causes.entry(failure.cause.as_ref()?).or_insert(info.name));
                    match follows_from(rule, level, trials).or_else(first_of_cause).filter(|other| *other != info.name)
                    {
                        Some(other) => leader = leader.or(Some(other)),
                        None => own.push((failure, report(rule, failure, bench))),
                    }
                }
                blamed.extend(own.iter().filter_map(|(failure, it)| Some((failure.cell.clone()?, it.level))));
                let Some(other) = leader.filter(|_| own.is_empty()) else {
                    findings.extend(grouped(own));
                    continue;
                };
                info.skip(format!("its failure follows from that of {other}"))
            }
            (_, Err(Halt::Blocked(action, reason))) if !is_explained(rule, action, trials) => {
                info.unjudged(Hindrance::Subject.because(format!("{reason}, and no rule in this run says why")))
            }
            (_, Err(halt)) => unfailed(info, halt),
            (_, Ok(())) => info.pass(),
        };
        findings.push(finding);
    }
    (findings, blamed)
}

/// Failures of one rule are taken to have one cause if the same action goes wrong in the same way.
fn grouped(failures: Vec<(&Failure, Finding)>) -> Vec<Finding> {
    let mut leaders = HashMap::new();
    let group = |(failure, finding): (&Failure, Finding)| {
        let last = failure.transcript.calls().next_back().map(|(_, call)| call);
        // The rest of a reason tends to quote the value.
        let reason = last.and_then(Call::exit_reason).and_then(|it| Some(it.split(' ').next()?.to_owned()));
        let way =
            (finding.level, failure.blamed.clone(), last.map(Call::brief_result), reason, failure.expected.clone());
        let leader = leaders
            .entry((way, failure.family, failure.place.as_ref().map(|it| it.line)))
            .or_insert(finding.id.clone());
        Finding { like: Some(leader.clone()).filter(|id| *id != finding.id), ..finding }
    };
    failures.into_iter().map(group).collect()
}

pub fn report(rule: &Rule, failure: &Failure, Bench { rig, survey, .. }: &Bench) -> Finding {
    let (transcript, length) = (&failure.transcript, failure.transcript.entries.len());
    let is_usual_mode = survey.mode == Mode::natural(&rig.metadata, rig.settings.plain);
    let replay = transcript.words(length).filter(|_| failure.replayable).and_then(|words| {
        let plain = survey.mode == Mode::Plain && !is_usual_mode;
        Some(format!(
            "{} {}",
            rig.settings.run_command(&rig.agent, plain, transcript.is_unprepared)?,
            quote_all(&words)
        ))
    });
    let maker = Some(transcript.maker).filter(|it| !it.is_empty() && *it != rule.name);
    let rerun = maker.map(|it| format!("{} --only {},{it}", rig.settings.check_command(&rig.agent), rule.name));
    let is_to_blame = |call: &&Call| failure.blamed.as_ref().map_or(rule.is_watch(), |action| call.action == *action);
    let ending = || rig.place_of(transcript.calls().map(|(_, call)| call).rfind(is_to_blame)?);
    let finding = rule.info().fail(&failure.message).about(&failure.varied);
    Finding {
        level: failure.level_under(rule.level),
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
