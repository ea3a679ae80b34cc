//! Spends a budget on disturbances, in rounds. Each round builds on what those before it have reached.

use std::collections::HashSet;
use std::time::Instant;

use ocfkit_sandbox::{Tracing, interruption};

use super::feedback::{Feedback, put_changes_first};
use super::plan::DisturbancePlan;
use super::played::{OnRecorded, PlayedDisturbances};
use crate::context::{Markers, RuleContext};
use crate::experiment::{COMBINED, Experiment, Priority, Reach};
use crate::outcome::RuleResult;

/// How many disturbances of the user's configuration a check tries.
const FIRST_ROUND: usize = 64;
const LATER_ROUNDS: [Round; 2] = [
    Round {
        leads: 5,
        experiments: 24,
    },
    Round {
        leads: 2,
        experiments: 8,
    },
];
/// `--deep` and `--explore` go on with such rounds.
const FURTHER_ROUND: Round = Round {
    leads: 4,
    experiments: 48,
};
const DEEP_BUDGET: usize = 2000;
/// Each recording stays in memory.
const EXPLORATION_BUDGET: usize = 10_000;

struct Round {
    /// How many configurations it builds on.
    leads: usize,
    experiments: usize,
}

struct Search<'a> {
    context: &'a RuleContext<'a>,
    feedback: Feedback<'a>,
    on_recorded: OnRecorded<'a>,
    played: PlayedDisturbances,
    tried_names: HashSet<String>,
    /// What the rounds so far have had no room for, the likeliest first.
    waiting: Vec<Experiment>,
}

/// Plays what the budget has room for, and all that a baseline, a waiver or a test names.
pub fn search(
    context: &RuleContext,
    plan: &DisturbancePlan,
    on_recorded: OnRecorded,
) -> RuleResult<PlayedDisturbances> {
    let started_at = Instant::now();
    let mut search = Search {
        context,
        feedback: Feedback::new(context, plan, usual_reach(context, plan)),
        on_recorded,
        played: PlayedDisturbances::default(),
        tried_names: HashSet::new(),
        waiting: Vec::new(),
    };
    search.play_round(plan.trunk.disturbances.clone(), FIRST_ROUND)?;
    for round in &LATER_ROUNDS {
        let candidates = search.feedback.follow_leads(round.leads)?;
        search.play_round(candidates, round.experiments)?;
    }
    search.play(named_combinations(context, plan))?;
    search.played.end_default_budget(&search.waiting);

    let options = context.options;
    let has_room = |tried: usize| match options.explore {
        Some(time) if started_at.elapsed() < time => tried < EXPLORATION_BUDGET,
        _ => options.deep && tried < DEEP_BUDGET,
    };
    while has_room(search.tried_names.len())
        && !interruption::has_happened()
        && search.go_further()?
    {}
    Ok(search.played)
}

/// The undisturbed life cycle is exact, so its lines take a trial.
fn usual_reach(context: &RuleContext, plan: &DisturbancePlan) -> Reach {
    let undisturbed = &plan.trunk.undisturbed;
    let mut reach = undisturbed.reach.clone();
    let experiment = undisturbed.experiment.clone().traced(Tracing::Commands);
    if let Ok(recording) = context.with_trial(Markers::Allowed, |trial| trial.record(&experiment)) {
        reach.extend(&recording.reach);
    }
    reach
}

/// The search may not come to these by itself, once the agent has changed.
fn named_combinations(context: &RuleContext, plan: &DisturbancePlan) -> Vec<Experiment> {
    let ids = context
        .options
        .known_ids
        .iter()
        .filter(|id| id.as_str().contains(COMBINED));
    ids.filter_map(|id| plan.find_by_id(context, id).ok()?)
        .collect()
}

impl Search<'_> {
    fn play_round(&mut self, mut candidates: Vec<Experiment>, room: usize) -> RuleResult {
        put_changes_first(self.context, &mut candidates);
        let known_ids = &self.context.options.known_ids;
        let mut chosen = Vec::new();
        let mut named = Vec::new();
        for candidate in candidates {
            if chosen.len() < room && candidate.priority != Priority::Low {
                chosen.push(candidate);
            } else if known_ids.names_disturbance(&candidate.name) {
                named.push(candidate);
            } else {
                self.waiting.push(candidate);
            }
        }
        // What only the user's ids bring in must not steer the search.
        let first_index = self.played.recordings().len();
        let chosen_names: HashSet<String> = chosen
            .iter()
            .map(|experiment| experiment.name.clone())
            .collect();
        chosen.extend(named);
        self.play(chosen)?;
        for recording in &self.played.recordings()[first_index..] {
            if chosen_names.contains(&recording.experiment.name) {
                self.feedback.learn_from(recording);
            }
        }
        Ok(())
    }

    /// Says whether anything was left to try.
    fn go_further(&mut self) -> RuleResult<bool> {
        self.waiting
            .extend(self.feedback.follow_leads(FURTHER_ROUND.leads)?);
        self.waiting.sort_by_key(|experiment| {
            (
                experiment.priority,
                experiment.name.matches(COMBINED).count(),
            )
        });
        let count = self.waiting.len().min(FURTHER_ROUND.experiments);
        let chosen = self.waiting.drain(..count).collect();
        let first_index = self.played.recordings().len();
        self.play(chosen)?;
        for recording in &self.played.recordings()[first_index..] {
            self.feedback.learn_from(recording);
        }
        Ok(count > 0)
    }

    fn play(&mut self, mut experiments: Vec<Experiment>) -> RuleResult {
        experiments.retain(|experiment| self.tried_names.insert(experiment.name.clone()));
        self.played
            .play(self.context, &experiments, self.on_recorded)
    }
}
