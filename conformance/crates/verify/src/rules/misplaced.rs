//! Options that Pacemaker knows, written where it does not look for them.

use ocfkit_cib::{ResourceIndex, ResourceVariant, Settings};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;

use crate::context::Context;
use crate::known_options::PROPERTIES;

pub const PLACED: RuleInfo = RuleInfo {
    name: "option-placement",
    level: Level::Should,
    summary: "each option is set where Pacemaker reads it",
    source: "Pacemaker Explained, Cluster Options, Resource Options and Clone Options",
    explanation: "Pacemaker stores any name anywhere, and says nothing when it has no effect there. This rule finds a \
                  clone's option on the resource inside or among the parameters, a resource's option on an operation \
                  or among the cluster's properties, and a property or an operation's option among the \
                  meta-attributes of resources.",
};

pub const ONCE: RuleInfo = RuleInfo {
    name: "setting-once",
    level: Level::Should,
    summary: "no setting is given two different values",
    source: "Pacemaker Explained, Cluster-Wide Configuration",
    explanation: "Pacemaker uses one value and ignores the other, so a change to the wrong one has no effect. Sets \
                  that have rules or different scores are not reported, since they say which value wins.",
};

const CLONE_OPTIONS: [&str; 10] = [
    "promotable",
    "notify",
    "interleave",
    "clone-max",
    "clone-min",
    "clone-node-max",
    "promoted-max",
    "promoted-node-max",
    "master-max",
    "master-node-max",
];
const RESOURCE_OPTIONS: [&str; 5] = [
    "resource-stickiness",
    "migration-threshold",
    "failure-timeout",
    "target-role",
    "is-managed",
];
const OPERATION_OPTIONS: [&str; 3] = ["timeout", "interval", "on-fail"];

const AS_PROPERTY: &str = "as a property of the cluster";
const AMONG_RESOURCE_DEFAULTS: &str = "among the resource defaults";
const AMONG_OPERATION_DEFAULTS: &str = "among the operation defaults";

/// The settings of the cluster, of a resource or of an operation, with how to speak of them.
struct Section<'a> {
    context: &'a Context<'a>,
    /// Becomes part of a finding's id.
    id: &'a str,
    /// Completes "it has no effect ...".
    place: &'a str,
    settings: &'a Settings,
}

impl Section<'_> {
    /// Reports each setting with a name that belongs in `right_place`.
    fn report(
        &self,
        is_misplaced: impl Fn(&str) -> bool,
        right_place: &str,
        findings: &mut Vec<Finding>,
    ) {
        for (name, setting) in self.settings {
            if is_misplaced(name) && !setting.is_inherited() {
                let message = format!("{name} has no effect {}", self.place);
                let flaw = Flaw::at(&setting.span, message)
                    .with_name(self.id)
                    .with_name(name);
                let mut finding = self.context.fail(&PLACED, flaw);
                finding.expected = Some(format!("{name} {right_place}"));
                findings.push(finding);
            }
        }
    }
}

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for flaw in &cib.conflicting_settings {
        findings.push(context.fail(&ONCE, flaw.clone()));
    }

    let properties = Section {
        context,
        id: "cluster",
        place: AS_PROPERTY,
        settings: &cib.properties,
    };
    properties.report(is_resource_option, AMONG_RESOURCE_DEFAULTS, findings);

    let resource_defaults = Section {
        context,
        id: "resource-defaults",
        place: AMONG_RESOURCE_DEFAULTS,
        settings: &cib.resource_defaults,
    };
    resource_defaults.report(is_property, AS_PROPERTY, findings);
    resource_defaults.report(is_operation_option, AMONG_OPERATION_DEFAULTS, findings);

    let operation_defaults = Section {
        context,
        id: "operation-defaults",
        place: AMONG_OPERATION_DEFAULTS,
        settings: &cib.operation_defaults,
    };
    operation_defaults.report(is_resource_option, AMONG_RESOURCE_DEFAULTS, findings);

    for index in cib.resource_indices() {
        check_resource(context, index, findings);
    }
}

fn check_resource(context: &Context, index: ResourceIndex, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let resource = &cib.resources[index];
    let top = &cib.resources[cib.top_level(index)];
    let id = &resource.id;
    let as_meta_attribute = format!("as a meta-attribute of {id}");

    let meta = Section {
        context,
        id,
        place: &as_meta_attribute,
        settings: &resource.meta,
    };
    meta.report(is_property, AS_PROPERTY, findings);
    meta.report(is_operation_option, "on an operation", findings);
    if top.variant == ResourceVariant::Clone && resource.variant != ResourceVariant::Clone {
        // A copy of what the clone says does no harm.
        let is_misplaced = |name: &str| is_clone_option(name) && !top.meta.contains_key(name);
        meta.report(is_misplaced, &format!("on the clone {}", top.id), findings);
    } else if !cib.is_cloned(index) {
        let is_misplaced =
            |name: &str| name == "promotable" && cib.meta_flag(index, name) == Some(true);
        meta.report(is_misplaced, &format!("on a clone around {id}"), findings);
    }

    // For a primitive, parameter-known says this.
    if resource.variant != ResourceVariant::Primitive {
        let parameters = Section {
            context,
            id,
            place: &format!("as a parameter of {id}"),
            settings: &resource.parameters,
        };
        let is_misplaced = |name: &str| {
            (is_resource_option(name) || is_clone_option(name)) && !resource.meta.contains_key(name)
        };
        parameters.report(is_misplaced, &as_meta_attribute, findings);
    }

    for operation in &resource.operations {
        let section = Section {
            context,
            id: &format!("{id}:{}", operation.name),
            place: &format!("on the {} operation of {id}", operation.name),
            settings: &operation.settings,
        };
        section.report(is_resource_option, &as_meta_attribute, findings);
    }
}

fn is_property(name: &str) -> bool {
    PROPERTIES.contains(name)
}

fn is_clone_option(name: &str) -> bool {
    CLONE_OPTIONS.contains(&name)
}

fn is_resource_option(name: &str) -> bool {
    RESOURCE_OPTIONS.contains(&name)
}

fn is_operation_option(name: &str) -> bool {
    OPERATION_OPTIONS.contains(&name)
}
