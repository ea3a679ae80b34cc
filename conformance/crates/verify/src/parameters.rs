//! Resources' parameters against their agents' metadata.

use std::collections::{BTreeMap, HashMap};

use ocfkit_cib::{Resource, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::metadata::{Metadata, Parameter};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{list, suggestion};

use crate::input::Input;

pub const INSTALLED: RuleInfo = RuleInfo {
    name: "agent-installed",
    level: Level::Must,
    summary: "each resource's agent is installed and describes itself",
    source: "Pacemaker's executor",
    explanation: "Without its agent a resource is banned from the node. ocfkit looks on this host, or under \
                  --ocf-root. Resources of other classes, such as systemd, have no metadata and are skipped.",
};

pub const KNOWN: RuleInfo = RuleInfo {
    name: "parameter-known",
    level: Level::Must,
    summary: "each parameter is one that the agent has",
    source: "The agent's metadata",
    explanation: "Pacemaker passes any name on, and the agent ignores it, so a misspelt setting silently has no \
                  effect.",
};

pub const REQUIRED: RuleInfo = RuleInfo {
    name: "parameter-required",
    level: Level::Must,
    summary: "no required parameter is missing",
    source: "The agent's metadata",
    explanation: "The agent will report a fatal error, and many then fail their stop too, which fences the node.",
};

pub const TYPED: RuleInfo = RuleInfo {
    name: "parameter-type",
    level: Level::Must,
    summary: "each value is of its parameter's type",
    source: "The agent's metadata",
    explanation: "A parameter whose own default breaks its declared type is not judged. A boolean in an unknown \
                  spelling is usually taken for false.",
};

pub const CURRENT: RuleInfo = RuleInfo {
    name: "parameter-current",
    level: Level::Should,
    summary: "no deprecated parameter is in use",
    source: "The agent's metadata",
    explanation: "The next version of the agent may drop it.",
};

pub const UNIQUE: RuleInfo = RuleInfo {
    name: "parameter-unique",
    level: Level::Must,
    summary: "no two resources share what must be unique",
    source: "The agent's metadata",
    explanation: "Two resources with the same address, pid file or data directory start, stop and report on each \
                  other.",
};

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let mut claims: HashMap<(&str, String, Vec<&str>), &Resource> = HashMap::new();
    for (_, resource) in input.cib.primitives() {
        let metadata = match input.library.metadata.get(&resource.agent) {
            Some(Ok(metadata)) => metadata,
            Some(Err(reason)) => {
                results.push(input.fail(
                    &INSTALLED,
                    resource.flaw(format!("{}: {reason}", resource.id)),
                ));
                continue;
            }
            None => {
                results.push(KNOWN.skip(format!(
                    "{} has no metadata to check against",
                    resource.agent
                )));
                continue;
            }
        };
        for (name, setting) in resource
            .parameters
            .iter()
            .filter(|(_, setting)| setting.span != Flaw::NOWHERE)
        {
            results.extend(
                judge(resource, metadata, name, setting).map(|(rule, message)| {
                    input.fail(
                        rule,
                        Flaw {
                            span: setting.span.clone(),
                            ..resource.flaw(message).about(name)
                        },
                    )
                }),
            );
        }
        for parameter in metadata
            .parameters
            .iter()
            .filter(|parameter| is_missing(resource, metadata, parameter))
        {
            let flaw = resource.flaw(format!(
                "{} lacks the required parameter {}",
                resource.id, parameter.name
            ));
            // With a default it may run all the same, but pcs and crmsh refuse it.
            let level = if parameter.default.is_some() {
                Level::Should
            } else {
                Level::Must
            };
            results.push(Finding {
                level,
                ..input.fail(&REQUIRED, flaw.about(&parameter.name))
            });
        }
        for (group, members) in unique_groups(metadata) {
            let given = |parameter: &&Parameter| resource.parameters.get(&parameter.name);
            let Some(first) = members.iter().find_map(given).filter(|_| {
                !members
                    .iter()
                    .filter_map(given)
                    .any(|setting| setting.conditional)
            }) else {
                continue;
            };
            let values = members
                .iter()
                .map(|it| {
                    given(it)
                        .map(|setting| &*setting.value)
                        .or(it.default.as_deref())
                        .unwrap_or_default()
                })
                .collect();
            let other = claims
                .entry((&resource.agent, group, values))
                .or_insert(resource);
            if other.id != resource.id {
                let message = format!(
                    "{} has the same {} as {}",
                    resource.id,
                    list(members.iter().map(|it| &it.name)),
                    other.id
                );
                let span = if first.span == Flaw::NOWHERE {
                    &resource.span
                } else {
                    &first.span
                };
                results.push(
                    input.fail(
                        &UNIQUE,
                        Flaw::at(span, message)
                            .about(&resource.id)
                            .about(&members[0].name),
                    ),
                );
            }
        }
    }
}

fn judge(
    resource: &Resource,
    metadata: &Metadata,
    name: &str,
    setting: &Setting,
) -> Option<(&'static RuleInfo, String)> {
    let id = &resource.id;
    // The fence agents' library takes a hyphen for an underscore.
    let respelt = || {
        metadata
            .parameter(&name.replace('-', "_"))
            .filter(|_| resource.is_fence_device())
    };
    let Some(parameter) = metadata.parameter(name).or_else(respelt) else {
        let is_pacemakers = ocfkit_ocf::is_reserved_parameter(name)
            || (resource.is_fence_device()
                && (name.starts_with("pcmk_")
                    || matches!(name, "priority" | "provides" | "stonith-timeout")));
        let hint = match super::options::is_meta_attribute(name) {
            true => "; it is a meta-attribute".into(),
            false => suggestion(
                name,
                metadata.parameters.iter().map(|parameter| &*parameter.name),
            ),
        };
        return (!is_pacemakers).then(|| {
            (
                &KNOWN,
                format!(
                    "{id} sets {name}, which {} does not have{hint}",
                    resource.agent
                ),
            )
        });
    };
    if let Some(wanted) = parameter
        .credible_misfit(&setting.value)
        .filter(|_| !matches!(&*setting.value, "" | "lrm://"))
    {
        return Some((
            &TYPED,
            format!("{name} of {id} must be {wanted}, not {:?}", setting.value),
        ));
    }
    let instead = Some(list(successors(metadata, parameter).map(|it| &it.name)))
        .filter(|names| !names.is_empty())
        .map(|names| format!("; use {names}"));
    parameter.is_deprecated().then(|| {
        (
            &CURRENT,
            format!(
                "{id} sets the deprecated parameter {name}{}",
                instead.unwrap_or_default()
            ),
        )
    })
}

/// The parameters that replace one, in either dialect.
fn successors<'a>(
    metadata: &'a Metadata,
    old: &'a Parameter,
) -> impl Iterator<Item = &'a Parameter> {
    let is_named = |new: &Parameter| {
        old.element
            .all("deprecated")
            .flat_map(|it| it.all("replaced-with"))
            .any(|it| it.get("name") == Some(&new.name))
    };
    metadata
        .parameters
        .iter()
        .filter(move |new| is_named(new) || new.element.get("obsoletes") == Some(&old.name))
}

fn is_missing(resource: &Resource, metadata: &Metadata, parameter: &Parameter) -> bool {
    let is_set = |name: &str| {
        resource
            .parameters
            .get(name)
            .is_some_and(|setting| !setting.value.is_empty())
    };
    // Pacemaker tells a fence agent these itself.
    let is_supplied = resource.is_fence_device()
        && matches!(&*parameter.name, "action" | "port" | "plug" | "nodename");
    let replaces =
        |old: &Parameter| successors(metadata, old).any(|new| new.name == parameter.name);
    let under_old_name = || {
        metadata
            .parameters
            .iter()
            .any(|old| is_set(&old.name) && replaces(old))
    };
    parameter.required
        && !parameter.is_deprecated()
        && !is_set(&parameter.name)
        && !is_supplied
        && !under_old_name()
}

fn unique_groups(metadata: &Metadata) -> BTreeMap<String, Vec<&Parameter>> {
    let mut groups: BTreeMap<String, Vec<&Parameter>> = BTreeMap::new();
    for parameter in metadata
        .parameters
        .iter()
        .filter(|parameter| parameter.is_unique())
    {
        groups
            .entry(
                parameter
                    .element
                    .get("unique-group")
                    .map_or_else(|| format!("={}", parameter.name), String::from),
            )
            .or_default()
            .push(parameter);
    }
    groups
}
