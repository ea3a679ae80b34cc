//! Keeps the recordings of the disturbances that were played.

use std::collections::BTreeMap;

use ocfkit_findings::{Finding, Outcome, UnjudgedCause};
use ocfkit_source::text::{count, list};

use super::judge::InvariantJudge;

use crate::context::RuleContext;
use crate::experiment::{COMBINED, Experiment, Priority, Recording};
use crate::outcome::{NotPassed, RuleResult, combine};

/// What came of playing one disturbance.
pub(super) struct Played {
    pub experiment: Experiment,
    pub result: RuleResult<Recording>,
}

impl Played {
    pub fn recording(&self) -> Option<&Recording> {
        self.result.as_ref().ok()
    }
}

/// The disturbances of one check, each played once for all invariants.
#[derive(Default)]
pub struct PlayedDisturbances {
    recordings: Vec<Recording>,
    /// How many of the recordings the default budget has made.
    within_budget: usize,
    /// How many more it had no room for, by what they change.
    left_out: BTreeMap<&'static str, usize>,
    /// The names of those that this sandbox could not bring about.
    impossible: Vec<String>,
    /// What else kept one from being played.
    error: Option<NotPassed>,
}

impl PlayedDisturbances {
    /// What is played from now on is beyond it.
    pub fn end_default_budget(&mut self, waiting: &[Experiment]) {
        self.within_budget = self.recordings.len();
        // Combinations are without number, so only those count that follow from something new.
        let counted = waiting.iter().filter(|experiment| {
            experiment.parents.is_empty() || experiment.priority != Priority::Low
        });
        for target in counted.filter_map(|experiment| experiment.target) {
            *self.left_out.entry(target.name()).or_default() += 1;
        }
    }

    pub(super) fn add(&mut self, context: &RuleContext, mut played: Vec<Played>) {
        // A combination's failure comes after that of a simpler disturbance.
        played.sort_by_key(|played| played.experiment.name.matches(COMBINED).count());
        for Played {
            experiment,
            mut result,
        } in played
        {
            // The parallel run may have starved it, so give it the machine once.
            if result
                .as_ref()
                .is_err_and(|error| error.is_unjudged_for(UnjudgedCause::Host))
            {
                result = context.record(&experiment);
            }
            match result {
                Ok(recording) => self.recordings.push(recording),
                Err(NotPassed::LeftOut(_)) => self.impossible.push(experiment.name),
                Err(error) if error.is_unjudged_for(UnjudgedCause::Checker) => {
                    self.impossible.push(experiment.name)
                }
                Err(error) => self.error = Some(error),
            }
        }
    }

    /// The result of one invariant, for the undisturbed life cycle and all disturbances.
    pub fn judge(&self, context: &RuleContext, judge: &InvariantJudge) -> RuleResult {
        let mut results = vec![judge.judge_undisturbed()];
        let judged = context.in_parallel(&self.recordings, |recording| judge.judge(recording))?;
        for (recording, result) in self.recordings.iter().zip(judged) {
            results.push(judge.without_failures_of_parts(&recording.experiment, result));
        }
        if let Some(error) = &self.error {
            results.push(Err(error.clone()));
        }
        combine(results)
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
    pub fn notes(&self, results: &[Finding]) -> Vec<String> {
        let tried = count(self.recordings.len(), "disturbance");
        let mut notes = vec![format!("{tried} tried{}", self.remark_on_budget(results))];
        if !self.impossible.is_empty() {
            notes.push(format!(
                "this sandbox cannot bring about {}",
                list(&self.impossible)
            ));
        }
        notes
    }

    fn remark_on_budget(&self, results: &[Finding]) -> String {
        let further = self.recordings.len() - self.within_budget;
        if further == 0 {
            let rest = list(
                self.left_out
                    .iter()
                    .map(|(target, number)| format!("{number} of {target}")),
            );
            return if rest.is_empty() {
                rest
            } else {
                format!("; --deep adds {rest}")
            };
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
        format!("; the default leaves out {further}, which found {found}")
    }

    fn is_beyond_budget(&self, finding: &Finding) -> bool {
        self.recordings[self.within_budget..]
            .iter()
            .any(|recording| {
                finding
                    .id
                    .as_str()
                    .starts_with(&format!("{}:{}:", finding.rule, recording.experiment))
            })
    }
}
