//! What a configuration has that the chosen release of Pacemaker does not know.
//!
//! A feature is named as in the table of releases: `<element>`, `@attribute`, `name` or
//! `name=value`.

use std::collections::HashMap;

use ocfkit_cib::{ResourceIndex, ResourceVariant, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::{NameScope, Pacemaker, ReleaseChange, Unavailable};
use ocfkit_source::document::Flaw;
use ocfkit_source::xml::{Attribute, Element};

use crate::context::{Context, older_property_name};

pub const SUPPORTED: RuleInfo = RuleInfo {
    name: "release-supports",
    level: Level::Must,
    summary: "the chosen release of Pacemaker knows every setting and element",
    source: "Pacemaker's change log",
    explanation: "A release ignores a property that came after it, such as fencing-enabled before 3.0.2; during an \
                  upgrade, set both names. Pacemaker 3 refuses a CIB of schema 4 that has what it dropped. From an \
                  older schema it converts some of that, which is reported as advice. It discards the rest: a setting \
                  is reported as should, and a whole resource as must. Where the chosen releases lie on both sides of 2.1.8, \
                  an apostrophe in any value, also of the status, is reported: the two sides compute different digests \
                  of such a CIB.",
};

/// The features that Pacemaker discards together with their resource.
const RESOURCE_FEATURES: [&str; 3] = ["<rkt>", "class=nagios", "class=upstart"];

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for (name, setting) in &cib.properties {
        findings.extend(check_property(context, name, setting));
    }

    let mut unsupported = HashMap::new();
    unsupported.extend(context.release.unavailable_names(NameScope::Syntax));
    unsupported.extend(context.release.unavailable_names(NameScope::Meta));
    if let Some(configuration) = context.configuration
        && !unsupported.is_empty()
    {
        check_features(context, configuration, &unsupported, findings);
    }

    let upgrade_changes_digests = context.newest_release.has(ReleaseChange::PlainApostrophes)
        && !context.release.has(ReleaseChange::PlainApostrophes);
    if upgrade_changes_digests {
        for section in [context.configuration, context.status]
            .into_iter()
            .flatten()
        {
            check_apostrophes(context, section, findings);
        }
    }

    for resource in cib.resource_indices() {
        if cib.variant(resource) == ResourceVariant::Clone {
            findings.extend(check_clone_node_max(context, resource));
        }
    }
}

/// What Pacemaker turns a dropped feature into, if something else means the same.
fn replacement_for(feature: &str) -> Option<&'static str> {
    match feature {
        "<master>" => Some("a <clone> with promotable=true"),
        "@masters" => Some("promoted-max"),
        "stonith-action=poweroff" => Some("stonith-action=off"),
        _ => None,
    }
}

/// `flaw_with` makes a flaw at the place of the feature, from a message.
fn unsupported_feature(
    context: &Context,
    feature: &str,
    lack: Unavailable,
    flaw_with: impl Fn(String) -> Flaw,
) -> Finding {
    let replacement = replacement_for(feature);
    let older_name = older_property_name(feature);
    let schema_is_newer_than = |release: Pacemaker| {
        context
            .schema
            .is_some_and(|schema| !release.reads_schema(schema))
    };
    let (level, effect) = match lack {
        Unavailable::Until(_) if older_name.is_some() || feature.contains('=') => {
            (Level::Must, "ignores it")
        }
        Unavailable::Until(_) => (Level::Should, "ignores it"),
        Unavailable::Since(dropped_in) if schema_is_newer_than(dropped_in.previous()) => {
            (Level::Must, "refuses the whole configuration")
        }
        _ if replacement.is_some() => (Level::Advice, "converts it, but only from an older schema"),
        _ if RESOURCE_FEATURES.contains(&feature) => (Level::Must, "discards the resource"),
        _ => (Level::Should, "discards it"),
    };
    let name = feature.trim_start_matches('@');
    let flaw = flaw_with(format!("{name} {lack}")).with_name(name.trim_matches(['<', '>']));
    Finding {
        level,
        consequence: Some(format!("Pacemaker {} {effect}", context.release)),
        expected: replacement.or(older_name).map(String::from),
        ..context.fail(&SUPPORTED, flaw)
    }
}

fn check_property(context: &Context, name: &str, setting: &Setting) -> Option<Finding> {
    let value = &setting.value;
    let older_name = older_property_name(name);
    let older_value = older_name.and_then(|older| context.cib.property(older));
    // With both names set alike, every release finds one that it knows.
    if older_value.is_some_and(|older| means_the_same(older, value)) {
        return None;
    }
    let flaw_with = |message: String| Flaw::at(&setting.span, message).with_name("cluster");
    let with_value = format!("{name}={}", value.to_ascii_lowercase());
    for feature in [name, &with_value] {
        if let Some(lack) = context
            .release
            .why_unavailable(NameScope::Properties, feature)
        {
            return Some(unsupported_feature(context, feature, lack, flaw_with));
        }
    }
    let message = format!(
        "{name}={value} overrides {}={}, by which older releases go",
        older_name?, older_value?
    );
    let mut finding = context.fail(&SUPPORTED, flaw_with(message).with_name(name));
    finding.level = Level::Should;
    Some(finding)
}

fn means_the_same(first: &str, second: &str) -> bool {
    match (
        ocfkit_ocf::parse_boolean(first),
        ocfkit_ocf::parse_boolean(second),
    ) {
        (Some(first), Some(second)) => first == second,
        _ => first == second,
    }
}

/// Reports each unsupported feature in or beneath an element.
fn check_features(
    context: &Context,
    element: &Element,
    unsupported: &HashMap<&str, Unavailable>,
    findings: &mut Vec<Finding>,
) {
    let tag = format!("<{}>", element.name);
    if let Some(&lack) = unsupported.get(tag.as_str()) {
        let flaw_with = |message: String| element.flaw(message);
        findings.push(unsupported_feature(context, &tag, lack, flaw_with));
    }
    for attribute in &element.attributes {
        for feature in features_of(element, attribute) {
            if let Some(&lack) = unsupported.get(feature.as_str()) {
                let flaw_with = |message: String| element.flaw_at(&attribute.name, message);
                findings.push(unsupported_feature(context, &feature, lack, flaw_with));
            }
        }
    }
    for child in &element.children {
        // An agent's parameters may have any name.
        if child.name != "nvpair" || element.name == "meta_attributes" {
            check_features(context, child, unsupported, findings);
        }
    }
}

fn features_of(element: &Element, attribute: &Attribute) -> Vec<String> {
    match (element.name.as_str(), attribute.name.as_str()) {
        ("nvpair", "name") => vec![attribute.value.clone()],
        (_, "class") => vec![format!("class={}", attribute.value)],
        // An operation's attributes are meta-attributes too.
        ("op", name) => vec![format!("@{name}"), name.into()],
        (_, name) => vec![format!("@{name}")],
    }
}

/// Finds an anonymous clone that asks for several instances on a node.
fn check_clone_node_max(context: &Context, clone: ResourceIndex) -> Option<Finding> {
    let cib = context.cib;
    let setting = cib.resources[clone].meta.get("clone-node-max")?;
    let per_node = ocfkit_cib::parse_score(&setting.value)?;
    let changed_in = Pacemaker::first_with(ReleaseChange::UniqueByDefault);
    if per_node <= 1
        || context.release >= changed_in
        || cib.meta(clone, "globally-unique").is_some()
    {
        return None;
    }
    let id = cib.id(clone);
    let message = format!(
        "clone-node-max of {id} has no effect before Pacemaker {changed_in}, unless globally-unique is true"
    );
    let flaw = Flaw::at(&setting.span, message)
        .with_name(id)
        .with_name("clone-node-max");
    let consequence =
        format!("from {changed_in} the clone is unique, so that its instances get other names");
    Some(Finding {
        level: Level::Should,
        consequence: Some(consequence),
        ..context.fail(&SUPPORTED, flaw)
    })
}

fn check_apostrophes(context: &Context, element: &Element, findings: &mut Vec<Finding>) {
    for Attribute { name, value, .. } in &element.attributes {
        if !value.contains('\'') {
            continue;
        }
        let owner = element.get("id").unwrap_or(&element.name);
        let message =
            format!("the {name} of {owner} has an apostrophe, which an upgrade stumbles over");
        let flaw = element
            .flaw_at(name, message)
            .with_name(name)
            .with_name("apostrophe");
        let consequence = "an upgraded node computes another digest, and refuses this CIB from its \
                           peers and from its disk";
        let remedy = match name.as_str() {
            "exit-reason" => "none, after crm_resource --cleanup",
            _ => "none",
        };
        findings.push(context.fail_with_remedy(&SUPPORTED, flaw, consequence, remedy));
    }
    for child in &element.children {
        check_apostrophes(context, child, findings);
    }
}
