//! One configuration of the resource, with the disturbances that follow from its life cycle.

use std::collections::{BTreeMap, HashSet};

use ocfkit_sandbox::Tracing;

use super::footprint::Footprint;
use super::observations::{Observations, whole_life_cycle};
use crate::context::RuleContext;
use crate::experiment::{DisturbanceTarget, Experiment, Priority, Recording};
use crate::outcome::RuleResult;

/// One way of disturbing an agent. It makes experiments, and judges nothing.
pub struct DisturbanceGenerator {
    pub target: DisturbanceTarget,
    pub generate: fn(&Observations) -> Vec<Experiment>,
}

pub struct Branch {
    /// The life cycle in this configuration, with nothing else changed.
    pub undisturbed: Recording,
    pub footprint: Footprint,
    /// The highest priority first. Their steps leave the configuration out.
    pub disturbances: Vec<Experiment>,
}

impl Branch {
    /// Plays a life cycle after the steps of `configuration`, and learns from it.
    pub fn explore(
        context: &RuleContext,
        configuration: Experiment,
        generators: &[DisturbanceGenerator],
    ) -> RuleResult<Self> {
        let life_cycle = whole_life_cycle(context, configuration.traced(Tracing::Usage));
        let undisturbed = context.record(&life_cycle)?;
        let footprint = Footprint::from_recording(&undisturbed)?;
        let observed = Observations::observe(context, &undisturbed, &footprint)?;
        let disturbances = generate(generators, &observed);
        log::debug!(
            "{} disturbances follow from a life cycle",
            disturbances.len()
        );
        Ok(Self {
            undisturbed,
            footprint,
            disturbances,
        })
    }

    pub fn disturbance(&self, name: &str) -> Option<&Experiment> {
        self.disturbances
            .iter()
            .find(|disturbance| disturbance.name == name)
    }
}

fn generate(generators: &[DisturbanceGenerator], observed: &Observations) -> Vec<Experiment> {
    let state_files: Vec<String> = observed
        .state_files()
        .map(|file| file.name.clone())
        .collect();
    let mut names = HashSet::new();
    let mut lists = Vec::new();
    for generator in generators {
        let mut disturbances = (generator.generate)(observed);
        disturbances.retain(|disturbance| names.insert(disturbance.name.clone()));
        for disturbance in &mut disturbances {
            disturbance.target = Some(generator.target);
            disturbance.watched_files = state_files.clone();
            // The search reads from the commands whether a configuration leads somewhere new.
            if disturbance.configuration().is_some() && disturbance.tracing == Tracing::Off {
                disturbance.tracing = Tracing::Commands;
            }
        }
        lists.push(disturbances);
    }
    take_turns(lists)
}

/// The highest priority first, and among equals one from each list in turn.
pub fn take_turns(lists: Vec<Vec<Experiment>>) -> Vec<Experiment> {
    let mut by_turn = Vec::new();
    for list in lists {
        let mut turns: BTreeMap<Priority, usize> = BTreeMap::new();
        for experiment in list {
            let turn = turns.entry(experiment.priority).or_default();
            *turn += 1;
            by_turn.push((*turn, experiment));
        }
    }
    by_turn.sort_by_key(|(turn, experiment)| (experiment.priority, *turn));
    by_turn
        .into_iter()
        .map(|(_, experiment)| experiment)
        .collect()
}
