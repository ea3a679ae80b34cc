//! The resources of a catalog that configure the cluster in a way that ocfkit cannot read.

use std::sync::LazyLock;

use ocfkit_source::document::Flaw;
use regex_lite::Regex;
use serde_json::Value;

use super::catalog::{CatalogResource, PuppetModule, items, text};
use super::constraints::MAX_COLOCATED;
use crate::build::is_id;

/// The types that become part of the CIB, without their module's prefix.
const CONVERTED_TYPES: [&str; 13] = [
    "resource",
    "primitive",
    "group",
    "clone",
    "location",
    "colocation",
    "order",
    "property",
    "nodes",
    "resource_default",
    "rsc_defaults",
    "operation_default",
    "op_defaults",
];
/// These wait for the cluster or batch its changes, and configure nothing.
const HARMLESS_TYPES: [&str; 3] = ["online", "commit", "shadow"];
/// The attributes that hold hashes.
const HASH_ATTRIBUTES: [&str; 6] = [
    "parameters",
    "metadata",
    "complex_metadata",
    "ms_metadata",
    "operations",
    "rules",
];

/// A command that adds to the CIB.
static CONFIGURING_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let pcs = r"pcs\s.*\b((resource|stonith)\s.*\b(create|update|clone|promotable|add|meta|defaults)|constraint\s+(location|colocation|order|ticket)|property\s+set|cib-push)";
    let crm = r"crm\s.*\bconfigure\s+(load|primitive|group|clone|ms|location|colocation|order|property|rsc_defaults|op_defaults)";
    let cibadmin = r"cibadmin\s(.*\s)?(-[CMRP]|--create|--modify|--replace|--patch)";
    Regex::new(&format!(r"\b({pcs}|{crm}|{cibadmin})\b")).expect("the pattern is a constant")
});

/// Says why the resource leaves a gap in the configuration, if it does.
///
/// The flaw has no place, since the text around it may hold secrets that were never read and so
/// cannot be masked.
pub fn find_gap(resource: &CatalogResource) -> Option<Flaw> {
    let reason = match resource.module_and_type() {
        Some((PuppetModule::Pcmk, _)) => unknown_type(resource),
        Some((_, name)) if CONVERTED_TYPES.contains(&name) => unreadable_attribute(resource)?,
        Some((_, name)) if HARMLESS_TYPES.contains(&name) => return None,
        Some(_) => unknown_type(resource),
        None if resource.type_name == "exec" => cluster_command(resource)?,
        None => return None,
    };
    Some(Flaw::without_location(reason))
}

fn unknown_type(resource: &CatalogResource) -> String {
    format!(
        "{} is a {}, a type that ocfkit does not read",
        resource.name, resource.type_name
    )
}

fn unreadable_attribute(resource: &CatalogResource) -> Option<String> {
    let name = &resource.name;
    if items(resource.parameter("primitives")).len() > MAX_COLOCATED {
        return Some(format!("{name} has more than {MAX_COLOCATED} members"));
    }
    let is_text = |attribute: &&str| {
        let text = resource.parameter(attribute).and_then(Value::as_str);
        text.is_some_and(|text| !text.is_empty())
    };
    let attribute = HASH_ATTRIBUTES.into_iter().find(is_text)?;
    Some(format!(
        "{name} gives its {attribute} as a text, where ocfkit reads a hash"
    ))
}

fn cluster_command(exec: &CatalogResource) -> Option<String> {
    let words: Vec<String> = items(exec.parameter("command"))
        .iter()
        .filter_map(text)
        .collect();
    let command = if words.is_empty() {
        exec.name.clone()
    } else {
        words.join(" ")
    };
    if !CONFIGURING_COMMAND.is_match(&command) {
        return None;
    }
    // A title can be the command itself, with its passwords.
    let is_plain_title = !words.is_empty() && is_id(&exec.name.replace([' ', ':'], "_"));
    let title = if is_plain_title {
        format!("the exec {:?}", exec.name)
    } else {
        "an exec".into()
    };
    Some(format!(
        "{title} configures the cluster with a command, which ocfkit does not read"
    ))
}
