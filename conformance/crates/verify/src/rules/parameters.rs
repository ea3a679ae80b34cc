//! Resources' parameters against their agents' metadata.

use std::collections::{BTreeMap, HashMap};

use ocfkit_cib::{Resource, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::metadata::{Metadata, Parameter};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{list, suggestion};

use crate::context::Context;
use crate::known_options::META_ATTRIBUTES;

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

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let mut claims = Claims::new();
    for (_, resource) in context.cib.primitives() {
        match context.agents.metadata.get(&resource.agent) {
            Some(Ok(metadata)) => {
                let checker = ParameterChecker {
                    context,
                    resource,
                    metadata,
                };
                checker.check_settings(findings);
                checker.check_required(findings);
                checker.check_unique(&mut claims, findings);
            }
            Some(Err(reason)) => {
                let flaw = resource.flaw(format!("{}: {reason}", resource.id));
                findings.push(context.fail(&INSTALLED, flaw));
            }
            None => {
                let reason = format!("{} has no metadata to check against", resource.agent);
                findings.push(KNOWN.skip(reason));
            }
        }
    }
}

/// Values of a unique group, which only one resource of the agent may have.
#[derive(PartialEq, Eq, Hash)]
struct Claim<'a> {
    agent: &'a str,
    group: String,
    values: Vec<&'a str>,
}

/// The first resource that made each claim.
type Claims<'a> = HashMap<Claim<'a>, &'a Resource>;

/// Checks the parameters of one primitive.
struct ParameterChecker<'a> {
    context: &'a Context<'a>,
    resource: &'a Resource,
    metadata: &'a Metadata,
}

impl<'a> ParameterChecker<'a> {
    fn check_settings(&self, findings: &mut Vec<Finding>) {
        for (name, setting) in &self.resource.parameters {
            if !setting.is_inherited() {
                findings.extend(self.check_setting(name, setting));
            }
        }
    }

    fn check_setting(&self, name: &str, setting: &Setting) -> Option<Finding> {
        let id = &self.resource.id;
        let value = setting.value.as_str();
        let fail = |rule: &RuleInfo, message: String| {
            let flaw = Flaw::at(&setting.span, message)
                .with_name(id)
                .with_name(name);
            self.context.fail(rule, flaw)
        };
        let Some(parameter) = self.find_parameter(name) else {
            if self.is_read_by_pacemaker(name) {
                return None;
            }
            let agent = &self.resource.agent;
            let hint = self.hint_for_unknown(name);
            let message = format!("{id} sets {name}, which {agent} does not have{hint}");
            return Some(fail(&KNOWN, message));
        };
        // `lrm://` stands for a secret that Pacemaker keeps outside the CIB.
        if let Some(expected) = parameter.credible_type_mismatch(value)
            && !matches!(value, "" | "lrm://")
        {
            let message = format!("{name} of {id} must be {expected}, not {value:?}");
            return Some(fail(&TYPED, message));
        }
        if !parameter.is_deprecated() {
            return None;
        }
        let mut message = format!("{id} sets the deprecated parameter {name}");
        let successors = self
            .metadata
            .parameters
            .iter()
            .filter(|new| replaces(new, parameter));
        let names = list(successors.map(|successor| &successor.name));
        if !names.is_empty() {
            message += &format!("; use {names}");
        }
        Some(fail(&CURRENT, message))
    }

    fn find_parameter(&self, name: &str) -> Option<&'a Parameter> {
        let exact = self.metadata.parameter(name);
        if exact.is_none() && self.resource.is_fence_device() {
            // The fence agents' library takes a hyphen for an underscore.
            return self.metadata.parameter(&name.replace('-', "_"));
        }
        exact
    }

    fn is_read_by_pacemaker(&self, name: &str) -> bool {
        let is_fencing_option = name.starts_with("pcmk_")
            || matches!(name, "priority" | "provides" | "stonith-timeout");
        ocfkit_ocf::is_reserved_parameter(name)
            || (self.resource.is_fence_device() && is_fencing_option)
    }

    fn hint_for_unknown(&self, name: &str) -> String {
        if META_ATTRIBUTES.contains(name) {
            return "; it is a meta-attribute".into();
        }
        let parameters = self.metadata.parameters.iter();
        suggestion(name, parameters.map(|parameter| parameter.name.as_str()))
    }

    fn check_required(&self, findings: &mut Vec<Finding>) {
        for parameter in &self.metadata.parameters {
            if !parameter.required || parameter.is_deprecated() || self.is_supplied(parameter) {
                continue;
            }
            let name = &parameter.name;
            let message = format!("{} lacks the required parameter {name}", self.resource.id);
            let mut finding = self
                .context
                .fail(&REQUIRED, self.resource.flaw(message).with_name(name));
            if parameter.default.is_some() {
                // It may run all the same, but pcs and crmsh refuse it.
                finding.level = Level::Should;
            }
            findings.push(finding);
        }
    }

    /// Whether the agent gets a value: under this name, under an older one, or from Pacemaker.
    fn is_supplied(&self, parameter: &Parameter) -> bool {
        let is_set = |parameter: &Parameter| {
            self.setting(parameter)
                .is_some_and(|setting| !setting.value.is_empty())
        };
        let comes_from_pacemaker = self.resource.is_fence_device()
            && matches!(
                parameter.name.as_str(),
                "action" | "port" | "plug" | "nodename"
            );
        is_set(parameter)
            || comes_from_pacemaker
            || self
                .metadata
                .parameters
                .iter()
                .any(|old| is_set(old) && replaces(parameter, old))
    }

    fn setting(&self, parameter: &Parameter) -> Option<&'a Setting> {
        self.resource.parameters.get(&parameter.name)
    }

    fn effective_value(&self, parameter: &'a Parameter) -> &'a str {
        match self.setting(parameter) {
            Some(setting) => &setting.value,
            None => parameter.default.as_deref().unwrap_or_default(),
        }
    }

    fn check_unique(&self, claims: &mut Claims<'a>, findings: &mut Vec<Finding>) {
        let resource = self.resource;
        for (group, members) in unique_groups(self.metadata) {
            let settings: Vec<&Setting> = members
                .iter()
                .filter_map(|member| self.setting(member))
                .collect();
            if settings.is_empty() || settings.iter().any(|setting| setting.conditional) {
                continue;
            }
            let claim = Claim {
                agent: &resource.agent,
                group,
                values: members
                    .iter()
                    .map(|member| self.effective_value(member))
                    .collect(),
            };
            let owner = claims.entry(claim).or_insert(resource);
            if owner.id == resource.id {
                continue;
            }
            let names = list(members.iter().map(|member| &member.name));
            let message = format!("{} has the same {names} as {}", resource.id, owner.id);
            let mut flaw = resource.flaw(message).with_name(&members[0].name);
            if !settings[0].is_inherited() {
                flaw.span = settings[0].span.clone();
            }
            findings.push(self.context.fail(&UNIQUE, flaw));
        }
    }
}

/// OCF agents say this with `<replaced-with>`, and fence agents with `obsoletes`.
fn replaces(new: &Parameter, old: &Parameter) -> bool {
    let is_named_by_old = old
        .element
        .children_named("deprecated")
        .flat_map(|deprecation| deprecation.children_named("replaced-with"))
        .any(|replacement| replacement.get("name") == Some(&new.name));
    is_named_by_old || new.element.get("obsoletes") == Some(&old.name)
}

/// The parameters whose values must be unique together, by the name of their group.
fn unique_groups(metadata: &Metadata) -> BTreeMap<String, Vec<&Parameter>> {
    let mut groups: BTreeMap<String, Vec<&Parameter>> = BTreeMap::new();
    for parameter in metadata
        .parameters
        .iter()
        .filter(|parameter| parameter.is_unique())
    {
        let group = match parameter.element.get("unique-group") {
            Some(group) => group.into(),
            // One that is unique by itself gets a group that no named one collides with.
            None => format!("={}", parameter.name),
        };
        groups.entry(group).or_default().push(parameter);
    }
    groups
}
