//! Options that Pacemaker knows, written where it does not look for them.

use ocfkit_cib::{Kind, Setting, Settings};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;

use crate::input::Input;
use crate::options::is_property;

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

/// Settings, with how to speak of them.
struct Holder<'a> {
    /// The part of a finding's id.
    id: &'a str,
    /// Completes "it has no effect ...".
    place: String,
    settings: &'a Settings,
}

impl Holder<'_> {
    fn misplaced(
        &self,
        input: &Input,
        is_foreign: impl Fn(&str) -> bool,
        home: &str,
    ) -> Vec<Finding> {
        let is_written_here = |setting: &Setting| setting.span != Flaw::NOWHERE;
        let foreign = self
            .settings
            .iter()
            .filter(|(name, setting)| is_foreign(name) && is_written_here(setting));
        let report = |(name, setting): (&String, &Setting)| {
            let flaw = Flaw::at(
                &setting.span,
                format!("{name} has no effect {}", self.place),
            );
            let expected = Some(format!("{name} {home}"));
            Finding {
                expected,
                ..input.fail(&PLACED, flaw.about(self.id).about(name))
            }
        };
        foreign.map(report).collect()
    }
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    results.extend(
        cib.repeated
            .iter()
            .map(|flaw| input.fail(&ONCE, flaw.clone())),
    );

    let properties = Holder {
        id: "cluster",
        place: "as a property of the cluster".into(),
        settings: &cib.properties,
    };
    results.extend(properties.misplaced(input, is_resource_option, "among the resource defaults"));

    let place = "among the resource defaults".into();
    let defaults = Holder {
        id: "resource-defaults",
        place,
        settings: &cib.resource_defaults,
    };
    results.extend(defaults.misplaced(input, is_property, "as a property of the cluster"));
    results.extend(defaults.misplaced(input, is_operation_option, "among the operation defaults"));

    let place = "among the operation defaults".into();
    let defaults = Holder {
        id: "operation-defaults",
        place,
        settings: &cib.operation_defaults,
    };
    results.extend(defaults.misplaced(input, is_resource_option, "among the resource defaults"));

    for index in 0..cib.resources.len() {
        check_resource(input, index, results);
    }
}

fn is_resource_option(name: &str) -> bool {
    RESOURCE_OPTIONS.contains(&name)
}

fn is_operation_option(name: &str) -> bool {
    OPERATION_OPTIONS.contains(&name)
}

fn check_resource(input: &Input, index: usize, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let resource = &cib.resources[index];
    let top = &cib.resources[cib.top(index)];
    let id = &resource.id;
    let as_meta_attribute = format!("as a meta-attribute of {id}");

    let meta = Holder {
        id,
        place: as_meta_attribute.clone(),
        settings: &resource.meta,
    };
    results.extend(meta.misplaced(input, is_property, "as a property of the cluster"));
    results.extend(meta.misplaced(input, is_operation_option, "on an operation"));
    if top.kind == Kind::Clone && resource.kind != Kind::Clone {
        // A copy of what the clone says does no harm.
        let is_missed = |name: &str| CLONE_OPTIONS.contains(&name) && !top.meta.contains_key(name);
        results.extend(meta.misplaced(input, is_missed, &format!("on the clone {}", top.id)));
    } else if !cib.is_cloned(index) {
        let asks_for_roles =
            |name: &str| name == "promotable" && cib.flag(index, name) == Some(true);
        results.extend(meta.misplaced(input, asks_for_roles, &format!("on a clone around {id}")));
    }

    // For a primitive, parameter-known says this.
    if resource.kind != Kind::Primitive {
        let parameters = Holder {
            id,
            place: format!("as a parameter of {id}"),
            settings: &resource.parameters,
        };
        let is_option = |name: &str| is_resource_option(name) || CLONE_OPTIONS.contains(&name);
        let is_missed = |name: &str| is_option(name) && !resource.meta.contains_key(name);
        results.extend(parameters.misplaced(input, is_missed, &as_meta_attribute));
    }

    for operation in &resource.operations {
        let place = format!("on the {} operation of {id}", operation.name);
        let id = &format!("{id}:{}", operation.name);
        let holder = Holder {
            id,
            place,
            settings: &operation.settings,
        };
        results.extend(holder.misplaced(input, is_resource_option, &as_meta_attribute));
    }
}
