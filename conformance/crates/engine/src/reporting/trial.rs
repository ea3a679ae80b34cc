//! A rule with its run, and how the runs of several rules bear on each other.

use ocfkit_findings::FindingId;
use ocfkit_ocf::Action;

use crate::context::RuleRun;
use crate::outcome::{Failure, NotPassed};
use crate::rule::Rule;

/// One rule, run once.
pub struct Trial {
    pub rule: &'static Rule,
    pub run: RuleRun,
}

impl Trial {
    pub fn failures(&self) -> &[Failure] {
        match &self.run.result {
            Err(NotPassed::Failed(failures)) => failures.all(),
            _ => &[],
        }
    }
}

pub fn id_of(rule: &Rule, failure: &Failure) -> FindingId {
    let mut id = FindingId::new(rule.name);
    for part in &failure.variation {
        id = id.with_part(part);
    }
    id
}

/// The failures of the rules that this one builds on.
pub fn basic_failures<'a>(
    rule: &'a Rule,
    trials: &'a [Trial],
) -> impl Iterator<Item = &'a Failure> {
    trials
        .iter()
        .filter(|trial| rule.builds_on(trial.rule))
        .flat_map(Trial::failures)
}

/// The rules whose failures explain why this action has blocked a rule.
pub fn blocking_rules(rule: &Rule, action: &Action, trials: &[Trial]) -> Vec<String> {
    let mut names = Vec::new();
    for trial in trials {
        let explains = |failure: &Failure| {
            rule.builds_on(trial.rule) || failure.blamed_action.as_ref() == Some(action)
        };
        if trial.failures().iter().any(explains) {
            names.push(trial.rule.name.into());
        }
    }
    names
}
