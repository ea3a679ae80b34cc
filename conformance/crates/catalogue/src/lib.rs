//! Every rule, and the commands that apply it.

use anyhow::{Result, bail};
use ocfkit_findings::selection::require_rule;
use ocfkit_findings::waiver::STALE_WAIVER;
use ocfkit_findings::{OWN_TEST, RuleInfo, Selection};
use ocfkit_scenario::{DATA, EXPECTATION, STORIES, WATCHES};
use ocfkit_source::text::matches;

type Rules = Vec<RuleInfo>;

pub fn families() -> Vec<(&'static str, Rules)> {
    let of_agents = ocfkit_engine::FAMILIES
        .map(|(family, rules)| (family, rules.iter().map(|rule| rule.info()).collect()));
    let clusters = [&STORIES[..], &[EXPECTATION], &WATCHES].concat();
    let others = [
        ("Clusters", clusters),
        ("Data in a cluster", DATA.into()),
        ("Configurations", ocfkit_verify::RULES.into()),
        ("Suites", vec![OWN_TEST, STALE_WAIVER]),
    ];
    of_agents.into_iter().chain(others).collect()
}

pub fn all() -> Rules {
    families()
        .into_iter()
        .flat_map(|(_, rules)| rules)
        .collect()
}

fn by_command() -> [(&'static str, Rules); 5] {
    [
        (
            "check",
            ocfkit_engine::rules()
                .map(|rule| rule.info())
                .chain([OWN_TEST])
                .collect(),
        ),
        (
            "lint",
            ocfkit_engine::rules()
                .filter(|rule| rule.is_lint())
                .map(|rule| rule.info())
                .collect(),
        ),
        ("scenario", [&[EXPECTATION][..], &WATCHES].concat()),
        ("check --cluster", [&STORIES[..], &WATCHES, &DATA].concat()),
        ("verify", ocfkit_verify::RULES.into()),
    ]
}

/// Refuses a rule that does not exist, and one that is asked for and that the command would not apply.
pub fn validate(selection: &Selection, command: &str) -> Result<()> {
    selection
        .only
        .iter()
        .chain(&selection.skip)
        .try_for_each(|pattern| require_rule(pattern, &all()))?;
    for pattern in &selection.only {
        let mut commands = by_command()
            .into_iter()
            .filter(|(_, rules)| rules.iter().any(|it| matches(pattern, it.name)));
        if !commands.clone().any(|(name, _)| name == command) {
            let hint = commands
                .next()
                .map(|(name, _)| format!("; it is one of `ocfkit {name}`"))
                .unwrap_or_default();
            bail!("`ocfkit {command}` does not apply the rule {pattern}{hint}");
        }
    }
    Ok(())
}
