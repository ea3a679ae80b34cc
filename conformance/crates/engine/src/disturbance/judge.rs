//! Holds one invariant against each recording, and confirms what fails.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use ocfkit_driver::Call;

use super::plan::DisturbancePlan;
use crate::context::RuleContext;
use crate::experiment::{COMBINED, DisturbanceTarget, Experiment, Impact, Recording};
use crate::outcome::{
    AttemptResult, Failure, NotPassed, RuleResult, RuleResultExt, combine, failures_in,
};
use crate::rule::Invariant;

pub struct InvariantJudge<'a> {
    context: &'a RuleContext<'a>,
    invariant: Invariant,
    plan: &'a DisturbancePlan,
    undisturbed_result: OnceLock<RuleResult>,
    /// By the name of the disturbance.
    results: Mutex<HashMap<String, RuleResult>>,
}

impl<'a> InvariantJudge<'a> {
    pub fn new(
        context: &'a RuleContext<'a>,
        invariant: Invariant,
        plan: &'a DisturbancePlan,
    ) -> Self {
        Self {
            context,
            invariant,
            plan,
            undisturbed_result: OnceLock::new(),
            results: Mutex::default(),
        }
    }

    pub fn judge_undisturbed(&self) -> RuleResult {
        let judge = || self.judge_anew(&self.plan.trunk.undisturbed);
        self.undisturbed_result.get_or_init(judge).clone()
    }

    /// Judges a disturbance the first time that it is asked to, and then remembers the result.
    pub fn judge(&self, recording: &Recording) -> RuleResult {
        let results = || self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let name = &recording.experiment.name;
        if let Some(known) = results().get(name) {
            return known.clone();
        }
        let result = self.judge_anew(recording);
        results().insert(name.clone(), result.clone());
        result
    }

    fn apply_invariant(&self, recording: &Recording) -> RuleResult {
        if recording.experiment.impact == Impact::Misled {
            return Ok(());
        }
        let branch = self.plan.branch_of(&recording.experiment);
        (self.invariant)(self.context, &branch.footprint, recording)
    }

    /// What fails undisturbed would fail in the same way under every disturbance, and is reported
    /// once.
    fn judge_anew(&self, recording: &Recording) -> RuleResult {
        let experiment = &recording.experiment;
        let result = self.apply_invariant(recording);
        note_attempts(self.context, recording, AttemptResult::from(&result));
        let Err(NotPassed::Failed(failures)) = result else {
            return result;
        };
        let usual_failures = self.usual_failures(experiment);

        let mut confirmed = vec![Ok(())];
        for failure in failures.all() {
            if !usual_failures
                .iter()
                .any(|usual| is_same_as_usual(failure, usual))
                && !self.is_known_from_a_part(experiment, &failure.variation, failure)
            {
                confirmed.push(self.confirm(experiment, failure));
            }
        }
        combine(confirmed).map_failures(|failure| attribute_to(experiment, failure))
    }

    /// Those of the life cycle that the experiment is a disturbance of.
    fn usual_failures(&self, experiment: &Experiment) -> Vec<Failure> {
        if experiment.is_undisturbed() {
            return Vec::new();
        }
        let mut failures = failures_in(self.judge_undisturbed());
        if experiment.branch.is_some() {
            let branch = self.plan.branch_of(experiment);
            failures.extend(failures_in((self.invariant)(
                self.context,
                &branch.footprint,
                &branch.undisturbed,
            )));
        }
        failures
    }

    /// A combination adds nothing if one of its parts alone fails in the same way. Call it once all
    /// are judged, since a part may end after its combination.
    pub fn without_failures_of_parts(
        &self,
        experiment: &Experiment,
        result: RuleResult,
    ) -> RuleResult {
        let Err(NotPassed::Failed(failures)) = result else {
            return result;
        };
        let mut own = vec![Ok(())];
        for failure in failures.all() {
            if !self.is_known_from_a_part(experiment, &failure.variation[1..], failure) {
                own.push(Err(failure.clone().into()));
            }
        }
        own.extend(failures.unjudged.map(|why| Err(NotPassed::Unjudged(why))));
        combine(own)
    }

    /// `ending` is what the failure's id has after the disturbance.
    fn is_known_from_a_part(
        &self,
        experiment: &Experiment,
        ending: &[String],
        failure: &Failure,
    ) -> bool {
        let results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let parts = experiment
            .name
            .split(COMBINED)
            .chain(experiment.parents.iter().map(String::as_str))
            .filter(|name| *name != experiment.name);
        let of_parts = parts.filter_map(|name| results.get(name));
        let mut known_failures = of_parts.flat_map(|result| failures_in(result.clone()));
        known_failures.any(|known| {
            known.variation.get(1..) == Some(ending) && last_result(&known) == last_result(failure)
        })
    }

    /// Plays the failure again, if possible without the calls that it does not need. What does not
    /// come again passes.
    fn confirm(&self, experiment: &Experiment, failure: &Failure) -> RuleResult {
        // No busy host explains a long wait, and it would take as long again.
        if !experiment.is_undisturbed() && failure.transcript.is_exact_with_long_wait() {
            return Err(failure.clone().into());
        }
        log::debug!(
            "a failure under {experiment} is played again: {}",
            failure.message
        );
        let steps_taken = Experiment::from_transcript(&failure.transcript).steps;
        for candidate in experiment.with_steps(steps_taken).shrunk_then_whole() {
            let recording = self.context.record(&candidate)?;
            for again in failures_in(self.apply_invariant(&recording)) {
                if again.has_same_identity(failure) && again.level == failure.level {
                    return Err(again.into());
                }
            }
        }
        Ok(())
    }
}

/// The id of an undisturbed failure is only its ending. Any other has the disturbance before that.
fn note_attempts(context: &RuleContext, recording: &Recording, result: AttemptResult) {
    let mut result_of_endings = result;
    if !recording.experiment.is_undisturbed() {
        context.note_attempt(&recording.experiment, result);
        result_of_endings = AttemptResult::Passed;
    }
    for ending in recording.possible_id_endings() {
        context.note_attempt(ending, result_of_endings);
    }
}

fn last_result(failure: &Failure) -> Option<String> {
    failure.last_call().map(Call::brief_result)
}

fn is_same_as_usual(failure: &Failure, usual: &Failure) -> bool {
    usual.has_same_identity(failure)
        && (usual.site.is_some() || last_result(usual) == last_result(failure))
}

/// Puts the disturbance into a failure's id, message and level.
fn attribute_to(experiment: &Experiment, mut failure: Failure) -> Failure {
    failure.level = failure.level.max(Some(experiment.gravest_level));
    failure.cause = failure
        .cause
        .map(|cause| format!("{cause} under {experiment}"));
    failure.disturbance_target = experiment.target.map(DisturbanceTarget::name);
    if experiment.is_undisturbed() {
        return failure;
    }
    failure
        .in_circumstances(&experiment.circumstances)
        .in_variation(experiment)
}
