//! Spends a budget on disturbances, and keeps their recordings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_findings::{Finding, Outcome, UnjudgedCause};
use ocfkit_sandbox::Tracing;
use ocfkit_source::text::{count, list};

use super::judge::InvariantJudge;
use super::plan::DisturbancePlan;
use crate::context::{Markers, RuleContext};
use crate::experiment::{Experiment, Impact, Priority, Recording};
use crate::outcome::{NotPassed, RuleResult, combine};

/// How many disturbances a check tries, and how many with `--deep`.
const BUDGET: usize = 64;
const DEEP_BUDGET: usize = 2000;

/// Is told of each recording as soon as it is made, and how many of all have then been played.
pub type OnRecorded<'a> = &'a (dyn Fn(&Recording, PlayedCount) + Sync);

#[derive(Clone, Copy)]
pub struct PlayedCount {
    pub played: usize,
    pub total: usize,
}

/// The disturbances of one check, each played once for all invariants.
pub struct PlayedDisturbances {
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
        plan: &DisturbancePlan,
        on_recorded: OnRecorded,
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

        let mut played = Self::play(context, &chosen, on_recorded)?;
        played.beyond_budget = beyond_budget;
        Ok(played)
    }

    pub fn play(
        context: &RuleContext,
        disturbances: &[Experiment],
        on_recorded: OnRecorded,
    ) -> RuleResult<Self> {
        let total = disturbances.len();
        let next_number = AtomicUsize::new(1);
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

        let mut played = Self {
            recordings: Vec::new(),
            beyond_budget: Vec::new(),
            impossible: Vec::new(),
            error: None,
        };
        for (disturbance, (_, mut result)) in disturbances.iter().zip(results) {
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
