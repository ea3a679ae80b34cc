//! The engine that applies the rules to an agent. The rules themselves are in `rules`, and see only a `Lab`.

mod attempts;
mod campaign;
mod case;
mod contrast;
mod data;
mod description;
mod diagnostics;
mod disturbance;
mod disturbances;
mod engine;
mod experiment;
mod failure;
mod findings;
mod footprint;
mod kinship;
mod lab;
mod lines;
mod lint;
mod matrix;
mod model;
mod named;
pub mod own;
mod paths;
mod prelude;
mod recheck;
mod rule;
mod rules;
mod saving;
mod shrink;
mod survey;
mod symptom;
mod targets;
mod territory;
mod untried;
mod usage;
mod variation;

pub use description::excuse_blocked_rules;
pub use engine::check;
pub use lab::CheckOptions;
pub use lint::lint;
pub use recheck::rule_of;
pub use rules::{FAMILIES, all as rules};
pub use saving::by_id as step_by_id;
pub use targets::Targets;

/// The rules and disturbances of a check.
pub struct RuleSet;

impl RuleSet {
    pub fn check(
        &self,
        agent: ocfkit_discovery::Agent,
        settings: ocfkit_settings::Settings,
        options: &CheckOptions,
        tests: &[own::Test],
        earlier: Option<ocfkit_findings::AgentInterface>,
        progress: engine::Progress,
    ) -> anyhow::Result<ocfkit_findings::Subject> {
        check(agent, settings, options, tests, earlier, progress)
    }

    pub fn lint(
        &self,
        targets: &Targets,
        settings: &ocfkit_settings::Settings,
        releases: &ocfkit_settings::ReleaseSet,
        selection: &ocfkit_findings::Selection,
        baseline: Option<&ocfkit_findings::Baseline>,
    ) -> anyhow::Result<Vec<ocfkit_findings::Subject>> {
        lint(targets, settings, releases, selection, baseline)
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static rule::Rule> {
        rules()
    }

    pub fn rule_of(&self, id: &str) -> Option<&'static rule::Rule> {
        rule_of(id)
    }

    pub fn excuse_blocked_rules(&self, subject: &mut ocfkit_findings::Subject) {
        excuse_blocked_rules(subject);
    }
}
