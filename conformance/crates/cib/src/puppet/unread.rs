//! The resources of a catalog that configure the cluster in a way that ocfkit cannot read.

use std::sync::LazyLock;

use ocfkit_source::document::Flaw;
use regex_lite::Regex;
use serde_json::Value;

use super::entry::{Entry, MAX_MEMBERS, items, text};
use crate::build::is_id;

/// The types that become part of the CIB, without their module's prefix.
const READ: [&str; 13] = [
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
const HARMLESS: [&str; 3] = ["online", "commit", "shadow"];
/// The attributes that hold hashes.
const STRUCTURED: [&str; 6] = [
    "parameters",
    "metadata",
    "complex_metadata",
    "ms_metadata",
    "operations",
    "rules",
];

/// A command that adds to the CIB.
static CONFIGURES: LazyLock<Regex> = LazyLock::new(|| {
    let pcs = r"pcs\s.*\b((resource|stonith)\s.*\b(create|update|clone|promotable|add|meta|defaults)|constraint\s+(location|colocation|order|ticket)|property\s+set|cib-push)";
    let crm = r"crm\s.*\bconfigure\s+(load|primitive|group|clone|ms|location|colocation|order|property|rsc_defaults|op_defaults)";
    let cibadmin = r"cibadmin\s(.*\s)?(-[CMRP]|--create|--modify|--replace|--patch)";
    Regex::new(&format!(r"\b({pcs}|{crm}|{cibadmin})\b")).expect("the pattern is a constant")
});

/// Why the entry, whose type is `kind`, leaves a gap in the configuration.
///
/// The flaw has no place, since the text around it may hold secrets that were never read and so cannot be masked.
pub fn gap(kind: &str, entry: &Entry) -> Option<Flaw> {
    let reason = match kind.split_once('_') {
        Some(("pacemaker" | "cs", rest)) if READ.contains(&rest) => unreadable_attribute(entry)?,
        Some(("pacemaker" | "cs", rest)) if HARMLESS.contains(&rest) => return None,
        Some(("pacemaker" | "cs" | "pcmk", _)) => {
            format!(
                "{} is a {kind}, a type that ocfkit does not read",
                entry.name
            )
        }
        _ if kind == "exec" => cluster_command(entry)?,
        _ => return None,
    };
    Some(Flaw::general(reason))
}

fn unreadable_attribute(entry: &Entry) -> Option<String> {
    if items(entry.parameters.get("primitives")).len() > MAX_MEMBERS {
        return Some(format!(
            "{} has more than {MAX_MEMBERS} members",
            entry.name
        ));
    }
    let is_text = |name: &&str| {
        entry
            .parameters
            .get(*name)
            .and_then(Value::as_str)
            .is_some_and(|it| !it.is_empty())
    };
    let name = STRUCTURED.into_iter().find(is_text)?;
    Some(format!(
        "{} gives its {name} as a text, where ocfkit reads a hash",
        entry.name
    ))
}

fn cluster_command(entry: &Entry) -> Option<String> {
    let words: Vec<String> = items(entry.parameters.get("command"))
        .iter()
        .filter_map(text)
        .collect();
    let command = if words.is_empty() {
        entry.name.clone()
    } else {
        words.join(" ")
    };
    // A title can be the command itself, with its passwords.
    let is_plain_title = !words.is_empty() && is_id(&entry.name.replace([' ', ':'], "_"));
    let title = if is_plain_title {
        format!("the exec {:?}", entry.name)
    } else {
        "an exec".into()
    };
    let message =
        format!("{title} configures the cluster with a command, which ocfkit does not read");
    CONFIGURES.is_match(&command).then_some(message)
}
