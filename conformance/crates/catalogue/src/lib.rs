//! Every rule that ocfkit has, whichever crate applies it, and the commands that do.

use anyhow::{Result, bail};
use ocfkit_engine::Rule;
use ocfkit_findings::selection::require_rule;
use ocfkit_findings::waiver::STALE_WAIVER;
use ocfkit_findings::{OWN_TEST, RuleInfo, Selection};
use ocfkit_rules::RULE_SET;
use ocfkit_scenario::{CLUSTER_INVARIANTS, DATA_RULES, STEP_RULE, STORY_RULES};
use ocfkit_source::text::matches_wildcard;

/// The rules under each heading of the manual.
pub fn families() -> Vec<(&'static str, Vec<RuleInfo>)> {
    let mut families = Vec::new();
    for family in RULE_SET.families {
        let rules = family.rules.iter().map(|rule| rule.info()).collect();
        families.push((family.title, rules));
    }
    families.extend([
        (
            "Clusters",
            [&STORY_RULES[..], &[STEP_RULE], &CLUSTER_INVARIANTS].concat(),
        ),
        ("Data in a cluster", DATA_RULES.into()),
        ("Configurations", ocfkit_verify::RULES.into()),
        ("Suites", vec![OWN_TEST, STALE_WAIVER]),
    ]);
    families
}

pub fn all() -> Vec<RuleInfo> {
    families()
        .into_iter()
        .flat_map(|(_, rules)| rules)
        .collect()
}

/// A command that applies rules.
struct Command {
    name: &'static str,
    rules: Vec<RuleInfo>,
}

fn commands() -> [Command; 5] {
    let mut check_rules: Vec<RuleInfo> = RULE_SET.rules().map(Rule::info).collect();
    check_rules.push(OWN_TEST);
    let lint_rules = RULE_SET.rules().filter(|rule| rule.is_lint());
    [
        Command {
            name: "check",
            rules: check_rules,
        },
        Command {
            name: "lint",
            rules: lint_rules.map(Rule::info).collect(),
        },
        Command {
            name: "scenario",
            rules: [&[STEP_RULE][..], &CLUSTER_INVARIANTS].concat(),
        },
        Command {
            name: "check --cluster",
            rules: [&STORY_RULES[..], &CLUSTER_INVARIANTS, &DATA_RULES].concat(),
        },
        Command {
            name: "verify",
            rules: ocfkit_verify::RULES.into(),
        },
    ]
}

/// Refuses a rule that does not exist, and one that is asked for and that the command would not apply.
pub fn validate(selection: &Selection, command: &str) -> Result<()> {
    for pattern in selection.only.iter().chain(&selection.skip) {
        require_rule(pattern, &all())?;
    }
    for pattern in &selection.only {
        let applying = commands_that_apply(pattern);
        if applying.contains(&command) {
            continue;
        }
        let hint = match applying.first() {
            Some(other) => format!("; it is one of `ocfkit {other}`"),
            None => String::new(),
        };
        bail!("`ocfkit {command}` does not apply the rule {pattern}{hint}");
    }
    Ok(())
}

fn commands_that_apply(pattern: &str) -> Vec<&'static str> {
    let applies = |command: &Command| {
        command
            .rules
            .iter()
            .any(|rule| matches_wildcard(pattern, rule.name))
    };
    commands()
        .into_iter()
        .filter(applies)
        .map(|command| command.name)
        .collect()
}
