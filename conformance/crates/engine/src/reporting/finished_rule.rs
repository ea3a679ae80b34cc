//! A rule with its run, and how the runs of several rules bear on each other.

use ocfkit_findings::FindingId;
use ocfkit_ocf::Action;

use crate::context::RuleRun;
use crate::outcome::{Failure, NotPassed};
use crate::rule::Rule;

/// One rule, run once.
pub struct FinishedRule {
    pub rule: &'static Rule,
    pub run: RuleRun,
}

impl FinishedRule {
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
    finished_rules: &'a [FinishedRule],
) -> impl Iterator<Item = &'a Failure> {
    finished_rules
        .iter()
        .filter(|finished| rule.builds_on(finished.rule))
        .flat_map(FinishedRule::failures)
}

/// The rules whose failures explain why this action has blocked a rule.
pub fn blocking_rules(
    rule: &Rule,
    action: &Action,
    finished_rules: &[FinishedRule],
) -> Vec<String> {
    let mut names = Vec::new();
    for finished in finished_rules {
        let explains = |failure: &Failure| {
            rule.builds_on(finished.rule) || failure.blamed_action.as_ref() == Some(action)
        };
        if finished.failures().iter().any(explains) {
            names.push(finished.rule.name.into());
        }
    }
    names
}
