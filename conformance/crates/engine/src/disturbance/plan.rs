//! Knows every disturbance that an agent can meet: those of the user's configuration, and those that
//! combine two or more.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ocfkit_findings::{FindingId, Level};
use ocfkit_source::text::suggestion;

use super::branch::{Branch, DisturbanceGenerator};
use crate::context::RuleContext;
use crate::experiment::{COMBINED, Experiment, Impact};
use crate::outcome::{NotPassed, RuleResult};

pub struct DisturbancePlan {
    /// The user's configuration.
    pub trunk: Arc<Branch>,
    generators: &'static [DisturbanceGenerator],
    /// By the name of the experiment whose configuration they have. `None` if the resource does not
    /// work in it.
    branches: Mutex<HashMap<String, Option<Arc<Branch>>>>,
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
        context.first_life_cycle.need_start()?;
        context.need_sandbox()?;
        context.need_tracing()?;
        let nothing = Experiment::new(Impact::Harmless, "", "").gravest_level(Level::Must);
        Ok(DisturbancePlan {
            trunk: Arc::new(Branch::explore(context, nothing, self.generators)?),
            generators: self.generators,
            branches: Mutex::default(),
        })
    }
}

impl DisturbancePlan {
    fn known_branch(&self, name: &str) -> Option<Option<Arc<Branch>>> {
        let branches = self.branches.lock().unwrap_or_else(PoisonError::into_inner);
        branches.get(name).cloned()
    }

    /// The branch by whose footprint an experiment is judged.
    pub fn branch_of(&self, experiment: &Experiment) -> Arc<Branch> {
        let own = experiment
            .branch
            .as_ref()
            .and_then(|name| self.known_branch(name)?);
        own.unwrap_or_else(|| self.trunk.clone())
    }

    /// What follows from the configuration of `outer`, if the resource works in it.
    fn branch_at(&self, context: &RuleContext, outer: &Experiment) -> Option<Arc<Branch>> {
        if let Some(known) = self.known_branch(&outer.name) {
            return known;
        }
        let configuration = Experiment {
            impact: Impact::Harmless,
            ..outer.with_steps(outer.configuration()?.to_vec())
        };
        let branch = Branch::explore(context, configuration, self.generators)
            .ok()
            .map(Arc::new);
        let mut branches = self.branches.lock().unwrap_or_else(PoisonError::into_inner);
        branches.insert(outer.name.clone(), branch.clone());
        branch
    }

    /// The disturbances of commands and of the world that the configuration of `outer` meets.
    pub fn faults_within(&self, context: &RuleContext, outer: &Experiment) -> Vec<Experiment> {
        let Some(branch) = self.branch_at(context, outer) else {
            return Vec::new();
        };
        let is_fault = |inner: &&Experiment| {
            inner.configuration().is_none()
                && !inner.skips_setup
                && inner.varied_parameter().is_none()
        };
        let combine = |inner: &Experiment| Experiment {
            branch: Some(outer.name.clone()),
            ..inner.within(outer)
        };
        branch
            .disturbances
            .iter()
            .filter(is_fault)
            .map(combine)
            .collect()
    }

    /// The configuration of `outer`, with one more change to it.
    pub fn settings_within(&self, outer: &Experiment) -> Vec<Experiment> {
        let is_further_setting = |inner: &&Experiment| {
            let is_used = outer.name.split(COMBINED).any(|part| part == inner.name);
            let would_undo = inner
                .varied_parameter()
                .is_some_and(|name| outer.varies(name));
            inner.configuration().is_some() && !is_used && !would_undo
        };
        let combine = |inner: &Experiment| Experiment {
            impact: Impact::MayRefuse,
            ..inner.within(outer)
        };
        self.trunk
            .disturbances
            .iter()
            .filter(is_further_setting)
            .map(combine)
            .collect()
    }

    pub fn find(&self, context: &RuleContext, name: &str) -> RuleResult<Experiment> {
        self.try_to_find(context, name).ok_or_else(|| {
            let names = self
                .trunk
                .disturbances
                .iter()
                .map(|disturbance| disturbance.name.as_str());
            let hint = suggestion(name, names);
            NotPassed::bad_settings(format!("this agent meets no disturbance {name:?}{hint}"))
        })
    }

    fn try_to_find(&self, context: &RuleContext, name: &str) -> Option<Experiment> {
        if let Some(found) = self.trunk.disturbance(name) {
            return Some(found.clone());
        }
        let (outer_name, _) = name.rsplit_once(COMBINED)?;
        let outer = self.try_to_find(context, outer_name)?;
        outer.configuration()?;
        let has_name = |experiment: &Experiment| experiment.name == name;
        let setting = self.settings_within(&outer).into_iter().find(has_name);
        setting.or_else(|| {
            self.faults_within(context, &outer)
                .into_iter()
                .find(has_name)
        })
    }

    /// The disturbance that a failure's id names after its rule. `None` for a failure of the
    /// undisturbed life cycle.
    pub fn find_by_id(
        &self,
        context: &RuleContext,
        id: &FindingId,
    ) -> RuleResult<Option<Experiment>> {
        let parts = id.parts();
        if let Some(found) = self.try_to_find(context, &parts.join(":")) {
            return Ok(Some(found));
        }
        // The last part is the action or the victim.
        match parts.split_last() {
            Some((_, rest)) if !rest.is_empty() => self.find(context, &rest.join(":")).map(Some),
            _ => Ok(None),
        }
    }
}
