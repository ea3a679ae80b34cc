//! Learns from an undisturbed life cycle which disturbances an agent can meet, and puts them in
//! order.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use ocfkit_findings::{FindingId, Level};
use ocfkit_sandbox::Tracing;
use ocfkit_source::text::suggestion;

use super::footprint::Footprint;
use super::observations::{Observations, whole_life_cycle};
use crate::context::RuleContext;
use crate::experiment::{DisturbanceTarget, Experiment, Impact, Priority, Recording};
use crate::outcome::{NotPassed, RuleResult};

/// One way of disturbing an agent. It makes experiments, and judges nothing.
pub struct DisturbanceGenerator {
    pub target: DisturbanceTarget,
    pub generate: fn(&Observations) -> Vec<Experiment>,
}

/// What an undisturbed life cycle shows, and every disturbance that follows from it.
pub struct DisturbancePlan {
    pub undisturbed: Recording,
    pub footprint: Footprint,
    /// The highest priority first.
    pub disturbances: Vec<Experiment>,
}

/// Makes the plan once, for whoever asks first.
pub struct Planner {
    generators: &'static [DisturbanceGenerator],
    plan: OnceLock<RuleResult<Arc<DisturbancePlan>>>,
}

impl Planner {
    pub fn new(generators: &'static [DisturbanceGenerator]) -> Self {
        Self {
            generators,
            plan: OnceLock::new(),
        }
    }

    pub fn plan(&self, context: &RuleContext) -> RuleResult<Arc<DisturbancePlan>> {
        self.plan
            .get_or_init(|| self.make_plan(context).map(Arc::new))
            .clone()
    }

    fn make_plan(&self, context: &RuleContext) -> RuleResult<DisturbancePlan> {
        context.first_life_cycle.need_running()?;
        context.need_sandbox()?;
        context.need_tracing()?;
        let nothing = Experiment::new(Impact::Harmless, "", "")
            .gravest_level(Level::Must)
            .traced(Tracing::Usage);
        let undisturbed = context.record(&whole_life_cycle(context, nothing))?;
        let footprint = Footprint::from_recording(&undisturbed)?;
        let observed = Observations::observe(context, &undisturbed, &footprint)?;
        let disturbances = self.generate(&observed);
        log::debug!(
            "{} disturbances follow from an undisturbed life cycle",
            disturbances.len()
        );
        Ok(DisturbancePlan {
            undisturbed,
            footprint,
            disturbances,
        })
    }

    /// The highest priority first, and among equals one from each generator in turn.
    fn generate(&self, observed: &Observations) -> Vec<Experiment> {
        let state_files: Vec<String> = observed
            .state_files()
            .map(|file| file.name.clone())
            .collect();
        let mut names = HashSet::new();
        let mut by_turn = Vec::new();
        for generator in self.generators {
            let mut turns: BTreeMap<Priority, usize> = BTreeMap::new();
            for mut disturbance in (generator.generate)(observed) {
                if !names.insert(disturbance.name.clone()) {
                    continue;
                }
                disturbance.target = Some(generator.target);
                disturbance.watched_files = state_files.clone();
                let turn = turns.entry(disturbance.priority).or_default();
                *turn += 1;
                by_turn.push((*turn, disturbance));
            }
        }
        by_turn.sort_by_key(|(turn, disturbance)| (disturbance.priority, *turn));
        by_turn
            .into_iter()
            .map(|(_, disturbance)| disturbance)
            .collect()
    }
}

impl DisturbancePlan {
    pub fn find(&self, name: &str) -> RuleResult<&Experiment> {
        if let Some(found) = self
            .disturbances
            .iter()
            .find(|disturbance| disturbance.name == name)
        {
            return Ok(found);
        }
        let names = self
            .disturbances
            .iter()
            .map(|disturbance| disturbance.name.as_str());
        let hint = suggestion(name, names);
        Err(NotPassed::bad_settings(format!(
            "this agent meets no disturbance {name:?}{hint}"
        )))
    }

    /// The disturbance that a failure's id names after its rule. `None` for a failure of the
    /// undisturbed life cycle.
    pub fn find_by_id(&self, id: &FindingId) -> RuleResult<Option<&Experiment>> {
        let parts = id.parts();
        if let Ok(found) = self.find(&parts.join(":")) {
            return Ok(Some(found));
        }
        // The last part is the action or the victim.
        match parts.split_last() {
            Some((_, rest)) if !rest.is_empty() => self.find(&rest.join(":")).map(Some),
            _ => Ok(None),
        }
    }
}
