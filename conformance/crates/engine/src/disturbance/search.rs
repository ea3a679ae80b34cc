//! Spends a budget on disturbances, in rounds. Each round builds on what those before it have reached.

use std::collections::HashSet;
use std::time::Instant;

use ocfkit_sandbox::interruption;

use super::feedback::{Feedback, put_changes_first};
use super::plan::DisturbancePlan;
use super::played::{Played, PlayedDisturbances};
use super::recorder::{Listener, Recorder};
use crate::context::RuleContext;
use crate::experiment::{COMBINED, Experiment, Priority};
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
    recorder: &'a Recorder<'a>,
    feedback: Feedback<'a>,
    tried_names: HashSet<String>,
    /// What the rounds so far have had no room for, the likeliest first.
    waiting: Vec<Experiment>,
}

/// The experiments of one round.
struct Choice {
    /// The configurations that the next round may build on.
    steering: Vec<Experiment>,
    others: Vec<Experiment>,
}

/// Plays what the budget has room for, and all that a baseline, a waiver or a test names.
pub fn search(
    context: &RuleContext,
    plan: &DisturbancePlan,
    listener: Listener,
) -> RuleResult<PlayedDisturbances> {
    let started_at = Instant::now();
    let recorder = Recorder::new(context, listener);
    let mut search = Search {
        context,
        recorder: &recorder,
        feedback: Feedback::new(context, plan),
        tried_names: HashSet::new(),
        waiting: Vec::new(),
    };
    let mut played = PlayedDisturbances::default();
    let first = search.choose(plan.trunk.disturbances.clone(), FIRST_ROUND);
    played.add(context, search.play_rounds(first, &LATER_ROUNDS)?);
    let named = search.only_untried(named_combinations(context, plan));
    played.add(context, recorder.play(named)?);
    played.end_default_budget(&search.waiting);

    let options = context.options;
    let has_room = |tried: usize| match options.explore {
        Some(time) if started_at.elapsed() < time => tried < EXPLORATION_BUDGET,
        _ => options.deep && tried < DEEP_BUDGET,
    };
    while has_room(search.tried_names.len()) && !interruption::has_happened() {
        let Some(choice) = search.choose_further()? else {
            break;
        };
        played.add(context, search.play_rounds(choice, &[])?);
    }
    Ok(played)
}

/// Plays these disturbances, and builds on none of them.
pub fn play_only(
    context: &RuleContext,
    disturbances: Vec<Experiment>,
) -> RuleResult<PlayedDisturbances> {
    let recorder = Recorder::new(context, Listener::NOBODY);
    let mut played = PlayedDisturbances::default();
    played.add(context, recorder.record(disturbances)?);
    Ok(played)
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
    /// A round needs only the configurations of the one before it. So it begins while the other
    /// disturbances are still played, and their failures confirmed.
    fn play_rounds(&mut self, choice: Choice, later: &[Round]) -> RuleResult<Vec<Played>> {
        let recorder = self.recorder;
        let (others, steered) = self.context.side_by_side(
            || recorder.play(choice.others),
            || self.steer(choice.steering, later),
        )?;
        let mut played = others?;
        played.extend(steered?);
        Ok(played)
    }

    fn steer(
        &mut self,
        configurations: Vec<Experiment>,
        later: &[Round],
    ) -> RuleResult<Vec<Played>> {
        let recorder = self.recorder;
        let mut played = recorder.record(configurations)?;
        for recording in played.iter().filter_map(Played::recording) {
            self.feedback.learn_from(recording);
        }
        let (judged, further) = self
            .context
            .side_by_side(|| recorder.judge(&played), || self.follow_leads(later))?;
        judged?;
        played.extend(further?);
        Ok(played)
    }

    fn follow_leads(&mut self, rounds: &[Round]) -> RuleResult<Vec<Played>> {
        let Some((round, later)) = rounds.split_first() else {
            return Ok(Vec::new());
        };
        let candidates = self.feedback.follow_leads(round.leads)?;
        let choice = self.choose(candidates, round.experiments);
        self.play_rounds(choice, later)
    }

    fn choose(&mut self, mut candidates: Vec<Experiment>, room: usize) -> Choice {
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
        let mut choice = self.divide(chosen);
        // What only the user's ids bring in must not steer the search.
        choice.others.extend(self.only_untried(named));
        choice
    }

    /// `None` if nothing is left to try.
    fn choose_further(&mut self) -> RuleResult<Option<Choice>> {
        self.waiting
            .extend(self.feedback.follow_leads(FURTHER_ROUND.leads)?);
        if self.waiting.is_empty() {
            return Ok(None);
        }
        self.waiting.sort_by_key(|experiment| {
            (
                experiment.priority,
                experiment.name.matches(COMBINED).count(),
            )
        });
        let count = self.waiting.len().min(FURTHER_ROUND.experiments);
        let chosen = self.waiting.drain(..count).collect();
        Ok(Some(self.divide(chosen)))
    }

    fn divide(&mut self, experiments: Vec<Experiment>) -> Choice {
        let (steering, others) = self
            .only_untried(experiments)
            .into_iter()
            .partition(|experiment| experiment.configuration().is_some());
        Choice { steering, others }
    }

    fn only_untried(&mut self, mut experiments: Vec<Experiment>) -> Vec<Experiment> {
        experiments.retain(|experiment| self.tried_names.insert(experiment.name.clone()));
        experiments
    }
}
