//! Plays disturbances, and keeps their recordings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_findings::{Finding, Outcome, UnjudgedCause};
use ocfkit_sandbox::Tracing;
use ocfkit_source::text::{count, list};

use super::judge::InvariantJudge;

use crate::context::{Markers, RuleContext};
use crate::experiment::{Experiment, Impact, Priority, Recording};
use crate::outcome::{NotPassed, RuleResult, combine};

/// Is told of each recording as soon as it is made, and how many of all have then been played.
pub type OnRecorded<'a> = &'a (dyn Fn(&Recording, PlayedCount) + Sync);

#[derive(Clone, Copy)]
pub struct PlayedCount {
    pub played: usize,
    pub total: usize,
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
    pub fn recordings(&self) -> &[Recording] {
        &self.recordings
    }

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

    pub fn play(
        &mut self,
        context: &RuleContext,
        disturbances: &[Experiment],
        on_recorded: OnRecorded,
    ) -> RuleResult {
        let total = self.recordings.len() + disturbances.len();
        let next_number = AtomicUsize::new(self.recordings.len() + 1);
        let mut in_playing_order: Vec<_> = disturbances.iter().enumerate().collect();
        in_playing_order.sort_by_key(|(_, disturbance)| urgency(context, disturbance));
        let mut results = context.in_parallel(in_playing_order, |(index, disturbance)| {
            let result = if disturbance.tracing == Tracing::Usage {
                // Its sleeps are measured, so it takes real time in any case.
                context.record(disturbance)
            } else {
                context.with_trial(Markers::Allowed, |trial| trial.record(disturbance))
            };
            let played = next_number.fetch_add(1, Ordering::Relaxed);
            if let Ok(recording) = &result {
                on_recorded(recording, PlayedCount { played, total });
            }
            (index, result)
        })?;
        results.sort_by_key(|(index, _)| *index);

        for (disturbance, (_, mut result)) in disturbances.iter().zip(results) {
            // The parallel run may have starved it, so give it the machine once.
            if result
                .as_ref()
                .is_err_and(|error| error.is_unjudged_for(UnjudgedCause::Host))
            {
                result = context.record(disturbance);
            }
            match result {
                Ok(recording) => self.recordings.push(recording),
                Err(NotPassed::LeftOut(_)) => self.impossible.push(disturbance.name.clone()),
                Err(error) => self.error = Some(error),
            }
        }
        Ok(())
    }

    /// The result of one invariant, for the undisturbed life cycle and all disturbances.
    pub fn judge(&self, context: &RuleContext, judge: &InvariantJudge) -> RuleResult {
        let mut results = vec![judge.judge_undisturbed()];
        results.extend(context.in_parallel(&self.recordings, |recording| judge.judge(recording))?);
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

/// The order in which disturbances are played. Results do not depend on it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    FailedBefore,
    InRealTime,
    /// With a broken command, an agent often polls until its timeout.
    MayTakeLong,
    /// A start may wait in vain for some seconds.
    MayWait,
    Ordinary,
}

fn urgency(context: &RuleContext, disturbance: &Experiment) -> Urgency {
    let known_ids = &context.options.known_ids;
    if known_ids.names_disturbance(&disturbance.name) {
        Urgency::FailedBefore
    } else if disturbance.tracing == Tracing::Usage {
        Urgency::InRealTime
    } else if disturbance.impact == Impact::BrokenCommand {
        Urgency::MayTakeLong
    } else if disturbance.impact != Impact::Harmless {
        Urgency::MayWait
    } else {
        Urgency::Ordinary
    }
}
