//! The rules and disturbances that the engine is given.

use ocfkit_findings::FindingId;

use crate::disturbance::DisturbanceGenerator;
use crate::rule::Rule;

/// All that a check applies to an agent.
pub struct RuleSet {
    /// Of two failures that show the same, the one whose rule comes first is reported.
    pub families: &'static [RuleFamily],
    /// Among disturbances of equal priority, these take turns in this order.
    pub generators: &'static [DisturbanceGenerator],
}

/// The rules under one heading of the manual.
pub struct RuleFamily {
    pub title: &'static str,
    pub rules: &'static [&'static Rule],
}

impl RuleSet {
    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> + use<> {
        self.families
            .iter()
            .flat_map(|family| family.rules)
            .copied()
    }

    /// The rules that hand the source to another program.
    pub fn linters(&self) -> impl Iterator<Item = &'static Rule> + use<> {
        self.rules().filter(|rule| rule.runs_a_linter())
    }

    /// The rule that an id begins with.
    pub fn rule_of(&self, id: &str) -> Option<&'static Rule> {
        let id = FindingId::new(id);
        self.rules().find(|rule| rule.name == id.rule())
    }
}
