//! Every rule that ocfkit has, whichever crate applies it, and the commands that do.

use anyhow::{Result, bail};
use ocfkit_engine::Rule;
use ocfkit_findings::selection::require_rule;
use ocfkit_findings::waiver::STALE_WAIVER;
use ocfkit_findings::{OWN_TEST, RuleInfo, Selection};
use ocfkit_rules::RULE_SET;
use ocfkit_scenario::{CLUSTER_INVARIANTS, DATA_RULES, STEP_RULE, STORY_RULES};
use ocfkit_source::text::matches_wildcard;

/// The rules under one heading of the manual.
pub struct Family {
    pub title: &'static str,
    pub rules: Vec<RuleInfo>,
}

impl Family {
    fn new(title: &'static str, rules: Vec<RuleInfo>) -> Self {
        Self { title, rules }
    }
}

pub fn families() -> Vec<Family> {
    let mut families = Vec::new();
    for family in RULE_SET.families {
        let rules = family.rules.iter().map(|rule| rule.info()).collect();
        families.push(Family::new(family.title, rules));
    }
    let cluster_rules = [&STORY_RULES[..], &[STEP_RULE], &CLUSTER_INVARIANTS].concat();
    families.extend([
        Family::new("Clusters", cluster_rules),
        Family::new("Data in a cluster", DATA_RULES.into()),
        Family::new("Configurations", ocfkit_verify::RULES.into()),
        Family::new("Suites", vec![OWN_TEST, STALE_WAIVER]),
    ]);
    families
}

pub fn all() -> Vec<RuleInfo> {
    families()
        .into_iter()
        .flat_map(|family| family.rules)
        .collect()
}

/// A command that applies rules.
#[derive(Clone, Copy)]
pub enum RuleCommand {
    Check,
    Lint,
    Scenario,
    CheckCluster,
    Verify,
}

impl RuleCommand {
    /// In the order in which a hint prefers them.
    const ALL: [Self; 5] = [
        Self::Check,
        Self::Lint,
        Self::Scenario,
        Self::CheckCluster,
        Self::Verify,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Lint => "lint",
            Self::Scenario => "scenario",
            Self::CheckCluster => "check --cluster",
            Self::Verify => "verify",
        }
    }

    fn rules(self) -> Vec<RuleInfo> {
        match self {
            Self::Check => RULE_SET.rules().map(Rule::info).chain([OWN_TEST]).collect(),
            Self::Lint => RULE_SET
                .rules()
                .filter(|rule| rule.is_lint())
                .map(Rule::info)
                .collect(),
            Self::Scenario => [&[STEP_RULE][..], &CLUSTER_INVARIANTS].concat(),
            Self::CheckCluster => [&STORY_RULES[..], &CLUSTER_INVARIANTS, &DATA_RULES].concat(),
            Self::Verify => ocfkit_verify::RULES.into(),
        }
    }

    fn applies(self, pattern: &str) -> bool {
        self.rules()
            .iter()
            .any(|rule| matches_wildcard(pattern, rule.name))
    }
}

/// Refuses a rule that does not exist, and one that is asked for and that the command would not
/// apply.
pub fn validate(selection: &Selection, command: RuleCommand) -> Result<()> {
    for pattern in selection.only.iter().chain(&selection.skip) {
        require_rule(pattern, &all())?;
    }
    for pattern in &selection.only {
        if command.applies(pattern) {
            continue;
        }
        let applying = RuleCommand::ALL.iter().find(|other| other.applies(pattern));
        let hint = match applying {
            Some(other) => format!("; it is one of `ocfkit {}`", other.name()),
            None => String::new(),
        };
        bail!(
            "`ocfkit {}` does not apply the rule {pattern}{hint}",
            command.name()
        );
    }
    Ok(())
}
