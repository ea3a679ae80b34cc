//! Spends a budget on disturbances, and holds an invariant against all of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_driver::Call;
use ocfkit_findings::{Finding, Outcome, UnjudgedCause};
use ocfkit_source::text::{count, list};

use super::plan::DisturbancePlan;
use crate::context::RuleContext;
use crate::experiment::{DisturbanceTarget, Experiment, Priority, Recording};
use crate::outcome::{
    AttemptResult, Failure, NotPassed, RuleResult, RuleResultExt, combine, failures_in,
};
use crate::rule::Invariant;

/// How many disturbances a check tries, and how many with `--deep`.
const BUDGET: usize = 64;
const DEEP_BUDGET: usize = 2000;

/// The disturbances of one check, each played once for all invariants.
pub struct PlayedDisturbances {
    plan: Arc<DisturbancePlan>,
    recordings: Vec<Recording>,
    /// The disturbances that the default budget has no room for.
    beyond_budget: Vec<Experiment>,
    /// The names of those that this sandbox could not bring about.
    impossible: Vec<String>,
    /// What else kept one from being played.
    error: Option<NotPassed>,
}

impl PlayedDisturbances {
    /// Plays what the budget has room for, and all that a baseline, a waiver or a test names.
    pub fn play_budget(
        context: &RuleContext,
        plan: Arc<DisturbancePlan>,
        progress: &(dyn Fn(&str) + Sync),
    ) -> RuleResult<Self> {
        let mut chosen = Vec::new();
        let mut named = Vec::new();
        let mut beyond_budget = Vec::new();
        for disturbance in plan.disturbances.iter().cloned() {
            if chosen.len() < BUDGET && disturbance.priority != Priority::Low {
                chosen.push(disturbance);
            } else if context
                .options
                .known_ids
                .names_disturbance(&disturbance.name)
            {
                named.push(disturbance);
            } else {
                beyond_budget.push(disturbance);
            }
        }
        let deep_room = if context.options.deep {
            DEEP_BUDGET - chosen.len()
        } else {
            0
        };
        chosen.extend(named);
        chosen.extend(beyond_budget.iter().take(deep_room).cloned());

        let mut played = Self::play(context, plan, &chosen, progress)?;
        played.beyond_budget = beyond_budget;
        Ok(played)
    }

    pub fn play(
        context: &RuleContext,
        plan: Arc<DisturbancePlan>,
        disturbances: &[Experiment],
        progress: &(dyn Fn(&str) + Sync),
    ) -> RuleResult<Self> {
        let total = disturbances.len();
        let next_number = AtomicUsize::new(1);
        let results = context.in_parallel(disturbances, |disturbance| {
            let result = context.record(disturbance);
            let number = next_number.fetch_add(1, Ordering::Relaxed);
            progress(&format!(
                "disturbance {number}/{total} {}",
                disturbance.name
            ));
            result
        })?;

        let mut played = Self {
            plan,
            recordings: Vec::new(),
            beyond_budget: Vec::new(),
            impossible: Vec::new(),
            error: None,
        };
        for (disturbance, mut result) in disturbances.iter().zip(results) {
            // The parallel run may have starved it, so give it the machine once.
            if result
                .as_ref()
                .is_err_and(|error| error.is_unjudged_for(UnjudgedCause::Host))
            {
                result = context.record(disturbance);
            }
            match result {
                Ok(recording) => played.recordings.push(recording),
                Err(NotPassed::LeftOut(_)) => played.impossible.push(disturbance.name.clone()),
                Err(error) => played.error = Some(error),
            }
        }
        Ok(played)
    }

    /// What fails undisturbed would fail in the same way under every disturbance, and is reported
    /// once.
    pub fn judge(&self, context: &RuleContext, invariant: Invariant) -> RuleResult {
        let undisturbed = self.judge_one(context, invariant, &self.plan.undisturbed, &[]);
        let usual_failures = failures_in(undisturbed.clone());
        let mut results = vec![undisturbed];
        results.extend(context.in_parallel(&self.recordings, |recording| {
            self.judge_one(context, invariant, recording, &usual_failures)
        })?);
        if let Some(error) = &self.error {
            results.push(Err(error.clone()));
        }
        combine(results)
    }

    fn judge_one(
        &self,
        context: &RuleContext,
        invariant: Invariant,
        recording: &Recording,
        usual_failures: &[Failure],
    ) -> RuleResult {
        let experiment = &recording.experiment;
        let result = invariant(context, &self.plan.footprint, recording);
        note_attempts(context, recording, AttemptResult::from(&result));
        let Err(NotPassed::Failed(failures)) = result else {
            return result;
        };

        let mut confirmed = vec![Ok(())];
        for failure in failures.all() {
            if !usual_failures
                .iter()
                .any(|usual| is_same_as_usual(failure, usual))
            {
                confirmed.push(self.confirm(context, invariant, experiment, failure));
            }
        }
        combine(confirmed).map_failures(|failure| attribute_to(experiment, failure))
    }

    /// Plays the failure again, if possible without the calls that it does not need. What does not
    /// come again passes.
    fn confirm(
        &self,
        context: &RuleContext,
        invariant: Invariant,
        experiment: &Experiment,
        failure: &Failure,
    ) -> RuleResult {
        let steps_taken = Experiment::from_transcript(&failure.transcript).steps;
        for candidate in experiment.with_steps(steps_taken).shrunk_then_whole() {
            let recording = context.record(&candidate)?;
            for again in failures_in(invariant(context, &self.plan.footprint, &recording)) {
                if again.has_same_identity(failure) && again.level == failure.level {
                    return Err(again.into());
                }
            }
        }
        Ok(())
    }

    pub fn names_played(&self) -> Vec<String> {
        self.recordings
            .iter()
            .map(|recording| recording.experiment.name.clone())
            .collect()
    }

    pub fn need_all_played(&self) -> RuleResult {
        match self.impossible.first() {
            Some(name) => NotPassed::left_out(format!("this sandbox cannot bring about {name}")),
            None => Ok(()),
        }
    }

    /// Tells the user what was tried, and what was not.
    pub fn notes(&self, is_deep: bool, results: &[Finding]) -> Vec<String> {
        let tried = count(self.recordings.len(), "disturbance");
        let mut notes = vec![format!(
            "{tried} tried{}",
            self.remark_on_budget(is_deep, results)
        )];
        if !self.impossible.is_empty() {
            notes.push(format!(
                "this sandbox cannot bring about {}",
                list(&self.impossible)
            ));
        }
        notes
    }

    fn remark_on_budget(&self, is_deep: bool, results: &[Finding]) -> String {
        if self.beyond_budget.is_empty() {
            return String::new();
        }
        let mut by_target: BTreeMap<&str, usize> = BTreeMap::new();
        for target in self
            .beyond_budget
            .iter()
            .filter_map(|disturbance| disturbance.target)
        {
            *by_target.entry(target.name()).or_default() += 1;
        }
        let rest = list(
            by_target
                .iter()
                .map(|(target, number)| format!("{number} of {target}")),
        );
        if !is_deep {
            return format!("; --deep adds {rest}");
        }
        let deep_failures: Vec<_> = results
            .iter()
            .filter(|finding| finding.outcome == Outcome::Fail && self.is_beyond_budget(finding))
            .map(|finding| &finding.id)
            .collect();
        let found = if deep_failures.is_empty() {
            "nothing".into()
        } else {
            list(deep_failures)
        };
        format!("; the default leaves out {rest}, which found {found}")
    }

    fn is_beyond_budget(&self, finding: &Finding) -> bool {
        self.beyond_budget.iter().any(|disturbance| {
            finding
                .id
                .as_str()
                .starts_with(&format!("{}:{disturbance}:", finding.rule))
        })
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

fn is_same_as_usual(failure: &Failure, usual: &Failure) -> bool {
    let last_result = |failure: &Failure| failure.last_call().map(Call::brief_result);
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
