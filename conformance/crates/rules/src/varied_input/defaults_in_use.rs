use std::fmt;

use crate::life_cycle::start_when_stopped;
use crate::metadata::default_fits_type;
use crate::prelude::*;
use crate::support::effects::{Aspect, Comparison, Difference, Effect, Effects};

pub static RULE: Rule = Rule {
    name: "defaults-in-use",
    level: Level::Should,
    summary: "passing an advertised default changes nothing",
    source: "Good practice",
    explanation: "People copy defaults from the documentation into configurations. ocfkit \
                  compares exit codes, files, ports and command lines of a run without the \
                  parameter and one with its default. A default that leaves no trace outside the \
                  agent cannot be checked.",
    builds_on: &[&default_fits_type::RULE, &start_when_stopped::RULE],
    check: Check::Stress(check),
};

/// An advertised default, as Pacemaker would pass it.
struct AdvertisedDefault<'a> {
    name: &'a str,
    value: String,
}

impl fmt::Display for AdvertisedDefault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

fn check(context: &RuleContext) -> RuleResult {
    let defaults = defaults_to_try(context.agent);
    if defaults.is_empty() {
        return NotPassed::inapplicable("it advertises no default to try");
    }
    context.need_sandbox()?;
    // Without a value that the user gave, the resource may not start at all. So those are tried one
    // by one.
    let (given, mut suspects): (Vec<_>, Vec<_>) = defaults
        .into_iter()
        .partition(|default| context.agent.given_value(default.name).is_some());
    // The rest are tried together first, since most agents pass.
    if !suspects.is_empty() && compare(context, &suspects).worked()? {
        for default in suspects.drain(..) {
            context.note_attempt(default.name, AttemptResult::Passed);
        }
    }
    suspects.extend(given);
    let chosen = context
        .options
        .known_ids
        .within_budget(&suspects, |default| default.name);
    let one_by_one = context.for_each(chosen, |default| {
        compare(context, std::slice::from_ref(default))
    });
    combine([one_by_one, Ok(())])
}

fn defaults_to_try(agent: AgentInfo<'_>) -> Vec<AdvertisedDefault<'_>> {
    let mut defaults = Vec::new();
    for parameter in &agent.metadata.parameters {
        let Some(default) = &parameter.default else {
            continue;
        };
        if parameter.required
            || parameter.is_deprecated()
            || parameter.type_mismatch(default).is_some()
        {
            continue;
        }
        // Leaving out a path that the user gave would send the agent to one that they did not.
        let is_harmless = !default.contains('/')
            || default.starts_with("/run/")
            || default.starts_with("/var/run/");
        if (agent.is_given(parameter) && !is_harmless) || lies_under_changed_default(agent, default)
        {
            continue;
        }
        defaults.push(AdvertisedDefault {
            name: &parameter.name,
            value: default.replace("RESOURCE_ID", agent.settings.instance()),
        });
    }
    defaults
}

/// A default beneath that of a parameter which the user changed is meant to move with it.
fn lies_under_changed_default(agent: AgentInfo, path: &str) -> bool {
    agent
        .metadata
        .parameters
        .iter()
        .filter(|parameter| agent.is_given(parameter))
        .filter_map(|parameter| parameter.default.as_ref())
        .any(|dir| path.starts_with(&format!("{dir}/")))
}

fn compare(context: &RuleContext, defaults: &[AdvertisedDefault]) -> RuleResult {
    let mut omitted = Experiment::default();
    let mut passed = Experiment::default();
    for default in defaults {
        omitted = omitted.unset(default.name);
        passed = passed.set(default.name, &default.value);
    }
    let comparison = Comparison::begin(context, &omitted, &passed)?;
    if find_evidence(&comparison.difference(), defaults).is_none() {
        return Ok(());
    }
    let difference = comparison.finish(context)?;
    let Some(evidence) = find_evidence(&difference, defaults) else {
        return Ok(());
    };
    let AdvertisedDefault { name, value } = &defaults[0];
    let message =
        format!("passing {name}={value}, the advertised default, changes what the agent does");
    let expected = format!("as without it: {}", describe(evidence.without_default));
    let seen = describe(evidence.with_default);
    Err(Failure::new(&difference.second_transcript, message, expected, seen).into())
}

struct Evidence<'a> {
    without_default: Option<&'a Effect>,
    with_default: Option<&'a Effect>,
}

fn describe(effect: Option<&Effect>) -> String {
    effect.map_or("nothing of the kind".into(), Effect::to_string)
}

/// A file or a port that comes or goes counts, and so does the same thing with another value.
///
/// A mere extra argument or line does not, since it may only spell out the service's own default.
fn find_evidence<'a>(
    difference: &'a Difference,
    defaults: &[AdvertisedDefault],
) -> Option<Evidence<'a>> {
    for without in &difference.only_first {
        for with in &difference.only_second {
            if with.is_about_the_same_as(without) && has_other_value(without, with, defaults) {
                return Some(Evidence {
                    without_default: Some(without),
                    with_default: Some(with),
                });
            }
        }
    }
    let without_default = find_lone_file_or_port(&difference.only_first, &difference.only_second);
    let with_default = find_lone_file_or_port(&difference.only_second, &difference.only_first);
    (without_default.is_some() || with_default.is_some()).then_some(Evidence {
        without_default,
        with_default,
    })
}

fn find_lone_file_or_port<'a>(effects: &'a Effects, others: &Effects) -> Option<&'a Effect> {
    effects.iter().find(|effect| {
        matches!(effect.aspect, Aspect::File | Aspect::Port)
            && !others
                .iter()
                .any(|other| other.is_about_the_same_as(effect))
    })
}

fn has_other_value(without: &Effect, with: &Effect, defaults: &[AdvertisedDefault]) -> bool {
    let separators = ['\0', ' ', '\n'];
    let old_words: Vec<&str> = without.value.split(separators).collect();
    let new_words: Vec<&str> = with.value.split(separators).collect();
    let is_replaced_by_default = |old: &str, new: &str| {
        let had_a_value = !old.is_empty() && !old.ends_with('=');
        had_a_value && defaults.iter().any(|default| new.contains(&default.value))
    };
    let has_same_length = old_words.len() == new_words.len();
    let is_swapped = has_same_length
        && old_words
            .iter()
            .zip(&new_words)
            .all(|(old, new)| old == new || is_replaced_by_default(old, new));
    match with.aspect {
        Aspect::Result | Aspect::Port => true,
        Aspect::File => {
            let has_boolean = defaults
                .iter()
                .any(|default| ocfkit_ocf::parse_boolean(&default.value).is_some());
            is_swapped || (has_boolean && has_same_length)
        }
        Aspect::Process => is_swapped,
        Aspect::Command => is_swapped && old_words[0] == new_words[0],
        Aspect::RepeatedCommand | Aspect::Output => false,
    }
}
