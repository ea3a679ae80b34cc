//! A resource definition in the language of each configuration tool.

use ocfkit_ocf::{Pacemaker, ReleaseChange};
use ocfkit_source::text::quote;

use crate::build::{Pair, ResourceDefinition};

/// Joins the lines of one statement, for a shell or crmsh.
const CONTINUATION: &str = " \\\n    ";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Tool {
    /// A shell command
    Pcs,
    /// Input for `crm configure load update`
    Crm,
    /// XML for `cibadmin --create --scope resources`
    Cib,
    /// A `pacemaker_resource` for a manifest
    Puppet,
}

impl Tool {
    /// Why the value would not reach the CIB as it is, however it is quoted.
    pub fn why_unusable(self, value: &str) -> Option<&'static str> {
        match self {
            Self::Pcs if value.is_empty() => Some("pcs takes no empty value"),
            Self::Crm if !value.is_ascii() => Some("crmsh garbles a value that is not ASCII"),
            Self::Crm
                if value.ends_with('\\') || value.contains("\\\"") || value.contains("\\'") =>
            {
                Some("crmsh cannot read a value with a backslash at its end or before a quote")
            }
            _ => None,
        }
    }
}

/// Writes a definition so that it works with the tool of each of these releases.
pub fn write(definition: &ResourceDefinition, tool: Tool, releases: &[Pacemaker]) -> String {
    match tool {
        Tool::Pcs => write_pcs(definition, releases),
        Tool::Crm => write_crm(definition),
        Tool::Cib => definition.to_element().to_xml(),
        Tool::Puppet => write_puppet(definition),
    }
}

fn assignments(pairs: &[Pair], spell_value: impl Fn(&str) -> String) -> String {
    let words: Vec<String> = pairs
        .iter()
        .map(|Pair { name, value, .. }| format!("{name}={}", spell_value(value)))
        .collect();
    words.join(" ")
}

/// The lines that pcs and crmsh have in common. crmsh splits words as a shell does.
fn parameter_and_operation_lines(
    definition: &ResourceDefinition,
    parameters_prefix: &str,
) -> Vec<String> {
    let quoted = |pairs: &[Pair]| assignments(pairs, |value| quote(value).into());
    let mut lines = Vec::new();
    if !definition.parameters.is_empty() {
        lines.push(format!(
            "{parameters_prefix}{}",
            quoted(&definition.parameters)
        ));
    }
    for operation in &definition.operations {
        let action = &operation[0].value;
        lines.push(format!("op {action} {}", quoted(&operation[1..])));
    }
    lines
}

fn write_pcs(definition: &ResourceDefinition, releases: &[Pacemaker]) -> String {
    let agent = quote(&definition.agent);
    let mut lines = vec![format!("pcs resource create {} {agent}", definition.id)];
    lines.extend(parameter_and_operation_lines(definition, ""));
    if let Some(meta) = &definition.clone_meta {
        lines.push(pcs_clone_clause(&definition.clone_id(), meta, releases));
    }
    lines.join(CONTINUATION) + "\n"
}

fn pcs_clone_clause(clone_id: &str, meta: &[Pair], releases: &[Pacemaker]) -> String {
    let (promotable, other_meta): (Vec<Pair>, Vec<Pair>) = meta
        .iter()
        .cloned()
        .partition(|pair| pair.name == "promotable");
    let keyword = if promotable.is_empty() {
        "clone"
    } else {
        "promotable"
    };
    let meta = assignments(&other_meta, str::to_owned);
    let has_new_syntax = |release: &Pacemaker| release.has(ReleaseChange::CloneMetaInPcs);
    if meta.is_empty() {
        keyword.into()
    } else if !releases.iter().any(has_new_syntax) {
        format!("{keyword} {meta}")
    } else if releases.iter().all(has_new_syntax) {
        format!("{keyword} meta {meta} --future")
    } else {
        // No one command suits both, and the clone must not start without its meta-attributes.
        format!("{keyword} --disabled &&\npcs resource meta {clone_id} {meta} target-role=")
    }
}

fn write_crm(definition: &ResourceDefinition) -> String {
    let id = &definition.id;
    let mut lines = vec![format!("primitive {id} {}", definition.agent)];
    lines.extend(parameter_and_operation_lines(definition, "params "));
    let mut text = lines.join(CONTINUATION) + "\n";
    if let Some(meta) = &definition.clone_meta {
        let clone_id = definition.clone_id();
        let meta = assignments(meta, str::to_owned);
        text += &format!("clone {clone_id} {id}{CONTINUATION}meta {meta}\n");
    }
    text
}

fn write_puppet(definition: &ResourceDefinition) -> String {
    let mut text = format!("pacemaker_resource {{ {}:\n", puppet_string(&definition.id));
    let mut add = |name: &str, value: &str| text += &format!("  {name:<18} => {value},\n");
    add("ensure", "present");
    let part_names = ["primitive_class", "primitive_provider", "primitive_type"];
    for (name, part) in part_names.into_iter().zip(definition.agent.splitn(3, ':')) {
        add(name, &puppet_string(part));
    }
    if !definition.parameters.is_empty() {
        add("parameters", &puppet_hash(&definition.parameters));
    }
    let operations: String = definition
        .operations
        .iter()
        .map(|pairs| format!("    {},\n", puppet_hash(pairs)))
        .collect();
    add("operations", &format!("[\n{operations}  ]"));
    if let Some(meta) = &definition.clone_meta {
        add("complex_type", &puppet_string("clone"));
        add("complex_metadata", &puppet_hash(meta));
    }
    text + "}\n"
}

fn puppet_string(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

fn puppet_hash(pairs: &[Pair]) -> String {
    let entries: Vec<String> = pairs
        .iter()
        .map(|Pair { name, value, .. }| {
            format!("{} => {}", puppet_string(name), puppet_string(value))
        })
        .collect();
    format!("{{ {} }}", entries.join(", "))
}
