//! A resource definition in the language of each configuration tool.

use ocfkit_ocf::{Pacemaker, ReleaseChange};
use ocfkit_source::text::quote;

use crate::build::{Definition, Pair};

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
    pub fn cannot_keep(self, value: &str) -> Option<&'static str> {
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

/// It works with the tool of each of these releases.
pub fn write(definition: &Definition, tool: Tool, releases: &[Pacemaker]) -> String {
    match tool {
        Tool::Pcs => pcs(definition, releases),
        Tool::Crm => crm(definition),
        Tool::Cib => definition.element().to_xml(),
        Tool::Puppet => puppet(definition),
    }
}

fn assignments(pairs: &[Pair], quote: impl Fn(&str) -> String) -> String {
    pairs
        .iter()
        .map(|(name, value, _)| format!("{name}={}", quote(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The lines that pcs and crmsh have in common, after the first.
fn clauses(
    definition: &Definition,
    before_parameters: &str,
    quote: impl Fn(&str) -> String,
) -> Vec<String> {
    let parameters = (!definition.parameters.is_empty()).then(|| {
        format!(
            "{before_parameters}{}",
            assignments(&definition.parameters, &quote)
        )
    });
    let operations = definition
        .operations
        .iter()
        .map(|pairs| format!("op {} {}", pairs[0].1, assignments(&pairs[1..], &quote)));
    parameters.into_iter().chain(operations).collect()
}

fn pcs(definition: &Definition, releases: &[Pacemaker]) -> String {
    let mut lines = vec![format!(
        "pcs resource create {} {}",
        definition.id,
        quote(&definition.agent)
    )];
    lines.extend(clauses(definition, "", |value| quote(value).into()));
    if let Some(meta) = &definition.clone {
        let (promotable, rest): (Vec<Pair>, Vec<Pair>) = meta
            .iter()
            .cloned()
            .partition(|(name, ..)| name == "promotable");
        let kind = if promotable.is_empty() {
            "clone"
        } else {
            "promotable"
        };
        let id = definition.clone_id();
        let rest = assignments(&rest, str::to_owned);
        let is_new = |release: &Pacemaker| release.has(ReleaseChange::CloneMetaInPcs);
        lines.push(
            match (releases.iter().any(is_new), releases.iter().all(is_new)) {
                _ if rest.is_empty() => kind.into(),
                (false, _) => format!("{kind} {rest}"),
                (true, true) => format!("{kind} meta {rest} --future"),
                // No one command suits both, and the clone must not start without its meta-attributes.
                (true, false) => {
                    format!("{kind} --disabled &&\npcs resource meta {id} {rest} target-role=")
                }
            },
        );
    }
    lines.join(" \\\n    ") + "\n"
}

fn crm(definition: &Definition) -> String {
    let mut lines = vec![format!("primitive {} {}", definition.id, definition.agent)];
    // crmsh splits words as a shell does.
    lines.extend(clauses(definition, "params ", |value| quote(value).into()));
    let clone = definition.clone.as_ref().map(|meta| {
        format!(
            "clone {} {} \\\n    meta {}\n",
            definition.clone_id(),
            definition.id,
            assignments(meta, str::to_owned)
        )
    });
    lines.join(" \\\n    ") + "\n" + &clone.unwrap_or_default()
}

fn puppet(definition: &Definition) -> String {
    let text = |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    let hash = |pairs: &[Pair]| {
        format!(
            "{{ {} }}",
            Vec::from_iter(pairs.iter().map(|(name, value, _)| format!(
                "{} => {}",
                text(name),
                text(value)
            )))
            .join(", ")
        )
    };
    let agent = ["primitive_class", "primitive_provider", "primitive_type"]
        .into_iter()
        .zip(definition.agent.splitn(3, ':').map(text));
    let mut attributes: Vec<(&str, String)> = [("ensure", "present".into())]
        .into_iter()
        .chain(agent)
        .collect();
    attributes.extend(
        (!definition.parameters.is_empty()).then(|| ("parameters", hash(&definition.parameters))),
    );
    let operations: String = definition
        .operations
        .iter()
        .map(|pairs| format!("    {},\n", hash(pairs)))
        .collect();
    attributes.push(("operations", format!("[\n{operations}  ]")));
    attributes.extend(definition.clone.iter().flat_map(|meta| {
        [
            ("complex_type", text("clone")),
            ("complex_metadata", hash(meta)),
        ]
    }));
    format!(
        "pacemaker_resource {{ {}:\n{}}}\n",
        text(&definition.id),
        attributes
            .iter()
            .map(|(name, value)| format!("  {name:<18} => {value},\n"))
            .collect::<String>()
    )
}
