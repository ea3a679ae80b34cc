//! crm_attribute: node attributes, promotion scores and cluster properties.

use ocfkit_ocf::{Pacemaker, ReleaseChange};
use ocfkit_source::xml::Element;
use regex_lite::Regex;

use crate::arguments::Arguments;
use crate::attributes::{Attribute, Attributes, NO_NODE, Scope, Selector};
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult, escape_value};
use crate::syntax::{NO_LETTER, Syntax, alias, flag, with_optional_value, with_value};

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_attribute",
    options: &[
        with_value('n', "name"),
        with_value('P', "pattern"),
        with_optional_value('p', "promotion"),
        with_value('N', "node"),
        with_value('l', "lifetime"),
        flag('z', "utilization"),
        with_value('s', "set-name"),
        with_value('i', "id"),
        with_value('v', "update"),
        flag('G', "query"),
        flag('D', "delete"),
        flag('q', "quiet"),
        with_value('d', "default"),
        with_value('W', "wait"),
        flag(NO_LETTER, "score"),
        flag('!', "inhibit-policy-engine"),
        flag('Q', "quiet"),
        alias('t', "type", "lifetime"),
        alias('U', "node-uname", "node"),
        alias(NO_LETTER, "attr-name", "name"),
        alias(NO_LETTER, "attr-id", "id"),
        alias(NO_LETTER, "attr-value", "update"),
        alias(NO_LETTER, "get-value", "query"),
        // It wants a value, which it ignores.
        with_value(NO_LETTER, "delete-attr"),
    ],
    unsupported_options: "all/a list-options/L",
    letters_with_value: "NPUdilnpstv",
};

#[derive(Clone, Copy, PartialEq)]
enum Command {
    Query,
    Update,
    Delete,
}

impl Command {
    fn from_args(args: &Arguments) -> Self {
        match args.last_of(&["query", "update", "delete", "delete-attr"]) {
            Some("update") => Self::Update,
            Some("delete" | "delete-attr") => Self::Delete,
            _ => Self::Query,
        }
    }
}

pub fn run(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> ToolResult {
    args.check_wait()?;
    let name = attribute_name(args, cluster.pacemaker)?;
    let scope = scope(args)?;
    let pattern = args.pattern()?;
    let node = if scope == Scope::ClusterProperty {
        NO_NODE
    } else {
        cluster.resolve_node(args.value("node"))?
    };
    let selector = Selector {
        scope,
        node,
        name: name.as_deref(),
        set: args.value("set-name"),
        id: args.value("id"),
    };
    let command = Command::from_args(args);
    check_name_and_pattern(command, selector.name, pattern.as_ref(), cluster.pacemaker)?;
    let value = match command {
        Command::Query => return query(args, cluster, attributes, selector, pattern.as_ref()),
        Command::Update => args.value("update"),
        Command::Delete => None,
    };
    let output = match &pattern {
        Some(pattern) => change_matching(cluster, attributes, selector, pattern, value)?,
        None if scope == Scope::Reboot => {
            attributes.update_in_daemon(cluster, selector, value);
            ToolOutput::default()
        }
        None => change_in_cib(cluster, attributes, selector, value)?,
    };
    if args.has("quiet") {
        return Ok(ToolOutput::default());
    }
    Ok(output)
}

fn is_promotion_score(args: &Arguments) -> bool {
    args.last_of(&["name", "promotion"]) == Some("promotion")
}

fn attribute_name(args: &Arguments, pacemaker: Pacemaker) -> Result<Option<String>, ToolError> {
    if !is_promotion_score(args) {
        return Ok(args.value("name").map(String::from));
    }
    let resource = match args.value("promotion") {
        Some(resource) => Some(resource.to_owned()),
        None => std::env::var("OCF_RESOURCE_INSTANCE").ok(),
    };
    let may_be_empty = !pacemaker.has(ReleaseChange::ScoreNeedsResource);
    match resource {
        Some(resource) if may_be_empty || !resource.is_empty() => {
            Ok(Some(format!("master-{resource}")))
        }
        _ => Err(ToolError::usage(
            "-p/--promotion must be called from an OCF resource agent \
             or with a resource ID specified",
        )),
    }
}

fn scope(args: &Arguments) -> Result<Scope, ToolError> {
    if args.last_of(&["lifetime", "utilization"]) == Some("utilization") {
        return Ok(Scope::NodeUtilization);
    }
    let lifetime = args.value("lifetime").map(str::to_ascii_lowercase);
    match lifetime.as_deref() {
        Some("forever" | "nodes") if args.has("utilization") => Ok(Scope::NodeUtilization),
        Some(_) if args.has("utilization") => {
            Err(ToolError::unsupported("utilization that is not permanent"))
        }
        Some("reboot" | "status") => Ok(Scope::Reboot),
        Some("forever" | "nodes") => Ok(Scope::Forever),
        Some("crm_config") => Ok(Scope::ClusterProperty),
        Some(other) => Err(ToolError::unsupported(format!("the section {other}"))),
        None if is_promotion_score(args) => Ok(Scope::Reboot),
        None if args.has("node") => Ok(Scope::Forever),
        None => Ok(Scope::ClusterProperty),
    }
}

fn cib_section(scope: Scope) -> &'static str {
    match scope {
        Scope::ClusterProperty => "crm_config",
        Scope::Forever | Scope::NodeUtilization => "nodes",
        _ => "status",
    }
}

fn check_name_and_pattern(
    command: Command,
    name: Option<&str>,
    pattern: Option<&Regex>,
    pacemaker: Pacemaker,
) -> Result<(), ToolError> {
    let message = match (command, name, pattern) {
        (Command::Update, None, None) if !pacemaker.has(ReleaseChange::UpdateNeedsName) => {
            return Err(ToolError::unsupported("an update with no name"));
        }
        (Command::Update, None, None) => "Error: must specify attribute name or pattern to update",
        (Command::Delete, None, None) => "Error: must specify attribute name or pattern to delete",
        (_, Some(_), Some(_)) if pacemaker.has(ReleaseChange::PermanentPatterns) => {
            "Error: --name and --pattern cannot be used at the same time"
        }
        _ => return Ok(()),
    };
    Err(ToolError::usage(message))
}

fn not_found() -> ToolError {
    ToolError::no_such_object("Error performing operation: No such device or address")
}

/// Sets each attribute whose name matches, or without a value deletes it.
fn change_matching(
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
    selector: Selector,
    pattern: &Regex,
    value: Option<&str>,
) -> ToolResult {
    let has_permanent_patterns = cluster.pacemaker.has(ReleaseChange::PermanentPatterns);
    if !has_permanent_patterns && value.is_some_and(|value| value.starts_with("value+")) {
        return Err(ToolError::unsupported("an increment by pattern"));
    }
    if selector.scope == Scope::Reboot {
        attributes.update_matching_in_daemon(cluster, selector.node, pattern, value);
        return Ok(ToolOutput::default());
    }
    if !has_permanent_patterns {
        return Err(ToolError::usage(
            "Error: pattern can only be used with query, or with till-reboot update or delete",
        ));
    }
    let names: Vec<String> = attributes
        .find(selector)
        .map(|(attribute, _)| attribute.name.clone())
        .collect();
    if names.is_empty() && value.is_some() {
        return Err(not_found());
    }
    // The real tool overlooks an attribute that is alone in its section.
    if names.len() == 1 {
        return Ok(ToolOutput::default());
    }
    let mut outputs = Vec::new();
    for name in names.iter().filter(|name| pattern.is_match(name)) {
        let mut named = selector;
        named.name = Some(name);
        outputs.push(change_in_cib(cluster, attributes, named, value)?);
    }
    Ok(outputs.into_iter().collect())
}

/// Sets one attribute, or without a value deletes it.
fn change_in_cib(
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
    selector: Selector,
    value: Option<&str>,
) -> ToolResult {
    if let Some(value) = value {
        attributes.write_to_cib(cluster, selector, value)?;
        return Ok(ToolOutput::default());
    }
    let Some(Attribute { id, name, .. }) = attributes.delete_from_cib(selector)? else {
        return Ok(ToolOutput::default());
    };
    let section = cib_section(selector.scope);
    let noun = if selector.scope == Scope::ClusterProperty {
        "option"
    } else {
        "attribute"
    };
    let set = match selector.set {
        Some(set) => format!(" set={set}"),
        None => String::new(),
    };
    let text = format!("Deleted {section} {noun}: id={id}{set} name={name}\n");
    Ok(ToolOutput::from_text(text))
}

fn query(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &Attributes,
    mut selector: Selector,
    pattern: Option<&Regex>,
) -> ToolResult {
    let pacemaker = cluster.pacemaker;
    if pattern.is_some() {
        selector.name = None;
        selector.id = None;
    }
    let show = |name: &str, value: &str| show_value(args, pacemaker, selector.scope, name, value);
    let mut found: Vec<(&Attribute, &str)> = attributes.find(selector).collect();
    if found.is_empty()
        && let Some(default) = args.value("default")
    {
        let name = args.value("pattern").or(selector.name).unwrap_or_default();
        let mut output = show(name, default);
        let host = match selector.node {
            NO_NODE => args.value("node"),
            node => Some(node),
        };
        if let Some(host) = host
            && !pacemaker.has(ReleaseChange::EscapedAnswers)
        {
            for element in &mut output.xml {
                *element = std::mem::take(element).with_attribute("host", host);
            }
        }
        return Ok(output);
    }
    // The real tool succeeds for an attribute that is alone in its section, matching or not.
    let is_alone = found.len() == 1;
    if let Some(pattern) = pattern {
        found.retain(|(attribute, _)| pattern.is_match(&attribute.name));
    }
    if found.is_empty() && !is_alone {
        return Err(not_found());
    }
    let outputs = found
        .iter()
        .map(|(attribute, value)| show(&attribute.name, value));
    Ok(outputs.collect())
}

fn show_value(
    args: &Arguments,
    pacemaker: Pacemaker,
    scope: Scope,
    name: &str,
    value: &str,
) -> ToolOutput {
    let section = cib_section(scope);
    let id = args.value("id");
    let text = if args.has("quiet") {
        format!("{value}\n")
    } else {
        let id_part = match id {
            Some(id) => format!("id={id} "),
            None if pacemaker.has(ReleaseChange::EscapedAnswers) => String::new(),
            None => " ".into(),
        };
        let escaped = escape_value(value, pacemaker);
        format!("scope={section} {id_part}name={name} value={escaped}\n")
    };
    let element = Element::from_name("attribute")
        .with_attribute("name", name)
        .with_attribute("value", value)
        .with_attribute("scope", section)
        .with_attributes(id.map(|id| ("id", id)));
    ToolOutput::new(text, [element])
}
