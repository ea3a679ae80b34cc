//! Looks for one failure again, by its id, with no more work than that takes.

use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_driver::{MetadataCall, Transcript};
use ocfkit_findings::{Finding, FindingId, Outcome, Selection, UnjudgedCause};
use ocfkit_ocf::Action;
use ocfkit_source::text::{correct_typo, list, matches_wildcard};

use crate::context::{CheckContext, RuleContext, RuleRun};
use crate::disturbance::{
    DisturbancePlan, InvariantJudge, Listener, Planner, PlayedDisturbances, play_only, search,
};
use crate::experiment::Experiment;
use crate::outcome::{AttemptResult, Attempts, Failure, NotPassed, RuleResult};
use crate::reporting::{findings, id_of, lines};
use crate::rule::{Check, Rule};
use crate::rule_set::RuleSet;

/// How one step of a test ended.
pub enum StepResult {
    Passed,
    PassedWithRemark(String),
    Failed(Box<Finding>),
}

/// Serves the steps of own tests that name a rule or a disturbance.
pub struct Recheck<'a> {
    pub rule_set: &'a RuleSet,
    pub check: &'a CheckContext<'a>,
    pub metadata_call: &'a MetadataCall,
    pub planner: &'a Planner,
}

impl Recheck<'_> {
    pub(super) fn find_disturbance(&self, name: &str) -> RuleResult<Experiment> {
        let context = RuleContext::new(self.check, &[]);
        self.planner.plan(&context)?.find(&context, name)
    }

    /// Looks for a failure whose id begins with `id`.
    ///
    /// A rule that judges earlier calls gets `own_calls`, and those that the rule `after` makes.
    pub(super) fn find_failure(
        &self,
        id: &str,
        after: Option<&str>,
        own_calls: Option<&Transcript>,
        call_count: &AtomicUsize,
    ) -> RuleResult<StepResult> {
        let wanted = FindingId::new(id);
        let rule = self.rule_of(&wanted)?;
        if rule.is_lint() {
            return self.find_in_metadata(rule, &wanted);
        }
        let mut preceding_transcripts = Vec::new();
        if let Some(after) = after {
            preceding_transcripts = self
                .run(&FindingId::new(after), &[], call_count)?
                .transcripts;
        }
        let mut earlier = vec![own_calls.unwrap_or(&self.check.first_life_cycle.transcript)];
        earlier.extend(&preceding_transcripts);

        let run = self.run(&wanted, &earlier, call_count)?;
        let failures = match run.result {
            Ok(()) => {
                require_tried(&wanted, &run.attempts)?;
                return Ok(StepResult::Passed);
            }
            Err(NotPassed::Failed(failures)) => failures,
            Err(other) => return Err(other),
        };
        let is_wanted = |failure: &&Failure| {
            begins_with(&id_of(rule, failure), &wanted) || hides_variation(rule, failure, &wanted)
        };
        let Some(failure) = failures.all().iter().find(is_wanted) else {
            require_tried(&wanted, &run.attempts)?;
            let others = list(
                failures
                    .all()
                    .iter()
                    .map(|other| id_of(rule, other).to_string()),
            );
            return Ok(StepResult::PassedWithRemark(format!(
                "its rule has other failures: {others}"
            )));
        };
        let mut failure = failure.clone();
        lines::locate(self.check, rule, std::slice::from_mut(&mut failure));
        let finding = findings::report_failure(rule, &failure, self.check);
        Ok(StepResult::Failed(Box::new(finding)))
    }

    fn rule_of(&self, id: &FindingId) -> RuleResult<&'static Rule> {
        self.rule_set
            .rule_of(id.rule())
            .ok_or_else(|| NotPassed::bad_settings("no such rule"))
    }

    fn run(
        &self,
        id: &FindingId,
        earlier: &[&Transcript],
        call_count: &AtomicUsize,
    ) -> RuleResult<RuleRun> {
        let rule = self.rule_of(id)?;
        let run = RuleContext::new(self.check, earlier).run(|context| match rule.check {
            Check::Invariant(invariant) => {
                let plan = self.planner.plan(context)?;
                let judge = InvariantJudge::new(context, invariant, &plan);
                play_disturbances(id, context, &plan)?.judge(context, &judge)
            }
            _ => rule.run(context),
        });
        call_count.fetch_add(run.call_count(), Ordering::Relaxed);
        Ok(run)
    }

    fn find_in_metadata(&self, rule: &Rule, wanted: &FindingId) -> RuleResult<StepResult> {
        let subject = self.rule_set.judge_metadata(
            String::new(),
            self.metadata_call,
            &[rule],
            &Selection::default(),
        );
        if let Some(open) = subject.results.iter().find(|finding| !finding.is_judged()) {
            return Err(NotPassed::Unjudged(
                UnjudgedCause::Subject.because(&open.message),
            ));
        }
        if let Some(found) = subject
            .results_with(Outcome::Fail)
            .find(|finding| begins_with(&finding.id, wanted))
        {
            return Ok(StepResult::Failed(Box::new(found.clone())));
        }
        // What a mended flaw was about may be gone from the metadata, so only a near miss is surely
        // a mistake.
        let parameters = &self.check.fixture.metadata.parameters;
        let mut names: Vec<&str> = parameters
            .iter()
            .map(|parameter| parameter.name.as_str())
            .collect();
        names.extend(Action::STANDARD.map(|(name, _)| name));
        match wanted
            .parts()
            .iter()
            .find_map(|part| correct_typo(part, &names))
        {
            Some(meant) => Err(impossible_id(wanted, &format!("; did you mean {meant:?}?"))),
            None => Ok(StepResult::Passed),
        }
    }
}

/// Plays the disturbance that the id names, or the usual ones for an id that is only a rule.
fn play_disturbances(
    id: &FindingId,
    context: &RuleContext,
    plan: &DisturbancePlan,
) -> RuleResult<PlayedDisturbances> {
    if id.parts().is_empty() {
        return search(context, plan, Listener::NOBODY);
    }
    let disturbance = plan.find_by_id(context, id)?;
    let played = play_only(context, Vec::from_iter(disturbance))?;
    played.need_all_played()?;
    Ok(played)
}

/// In `wanted`, `*` stands for any text.
fn begins_with(id: &FindingId, wanted: &FindingId) -> bool {
    let beginning = wanted.without_twin();
    ["", ":*", "#*"]
        .iter()
        .any(|rest| matches_wildcard(&format!("{beginning}{rest}"), id.as_str()))
}

/// A rule that fails before it varies anything does not get as far as the wanted variation.
fn hides_variation(rule: &Rule, failure: &Failure, wanted: &FindingId) -> bool {
    if rule.is_invariant() {
        let names_disturbance = wanted.parts().len() > 1;
        failure.disturbance_target.is_none() && names_disturbance
    } else {
        failure.variation.is_empty()
    }
}

fn impossible_id(id: &FindingId, hint: &str) -> NotPassed {
    let id = id.as_str();
    NotPassed::bad_settings(format!(
        "no failure of this agent can have the id {id:?}{hint}"
    ))
}

/// A test of a variation that the rule did not come to would pass for ever.
fn require_tried(id: &FindingId, attempts: &Attempts) -> RuleResult {
    let Some(variation) = id.variation() else {
        return Ok(());
    };
    match attempts.result_of(variation) {
        Some(AttemptResult::Passed | AttemptResult::Failed) => Ok(()),
        Some(AttemptResult::Inapplicable) => {
            NotPassed::inapplicable(format!("it has nothing to try for {variation}"))
        }
        Some(AttemptResult::NoResult) => {
            NotPassed::left_out(format!("its rule came to no result for {variation}"))
        }
        None => Err(impossible_id(id, &attempts.suggestion(variation))),
    }
}
