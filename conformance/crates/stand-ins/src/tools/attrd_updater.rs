//! attrd_updater: transient and private node attributes.

use ocfkit_ocf::{NameScope, ReleaseChange};
use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::{Attribute, Attributes, Scope, Selector};
use crate::cluster::{SimulatedCluster, is_called_by_agent};
use crate::output::{ToolError, ToolOutput, ToolResult, escape_value, exit_code};
use crate::syntax::{Syntax, alias, flag, with_value};

pub const SYNTAX: Syntax = Syntax {
    tool: "attrd_updater",
    options: &[
        with_value('n', "name"),
        with_value('P', "pattern"),
        with_value('N', "node"),
        with_value('U', "update"),
        with_value('v', "update"),
        with_value('B', "update-both"),
        flag('Y', "update-delay"),
        flag('Q', "query"),
        flag('D', "delete"),
        flag('R', "refresh"),
        flag('A', "all"),
        flag('p', "private"),
        with_value('d', "delay"),
        with_value('s', "set"),
        with_value('l', "lifetime"),
        alias('S', "section", "lifetime"),
        flag('q', "quiet"),
        with_value('W', "wait"),
    ],
    unsupported_options: "utilization/z",
    letters_with_value: "dlnsvBNUS",
};

const COMMANDS: [&str; 6] = [
    "update",
    "update-both",
    "update-delay",
    "query",
    "delete",
    "refresh",
];

pub fn run(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> ToolResult {
    if let Some(lifetime) = args.value("lifetime")
        && !matches!(lifetime, "nodes" | "forever" | "status" | "reboot")
    {
        let message = format!("Unknown value for --lifetime: {lifetime}");
        return Err(ToolError::usage(message));
    }
    args.check_wait()?;
    let command = args.last_of(&COMMANDS).unwrap_or("query");
    let pattern = args.pattern()?;
    check_name_and_pattern(args, cluster, command)?;
    let name = args.value("name");
    // The daemon also keeps attributes of nodes that the cluster does not know.
    let given_node = args.value("node");
    let node = cluster
        .resolve_node(given_node)
        .unwrap_or(given_node.unwrap_or_default());
    match command {
        "query" => return query(args, cluster, attributes, name.unwrap_or_default(), node),
        "update-both" | "update-delay" if !args.has("delay") => {
            let letter = if command == "update-both" { 'B' } else { 'Y' };
            let warning = format!("Warning: '{letter}' command given without required --delay\n");
            return Ok(ToolOutput::from_text(warning));
        }
        "refresh" | "update-delay" => return Ok(ToolOutput::default()),
        _ => {}
    }
    let value = args.value(command);
    if let Some(pattern) = &pattern {
        attributes.update_matching_in_daemon(cluster, node, pattern, value);
    } else {
        let scope = if args.has("private") {
            Scope::Private
        } else {
            Scope::Reboot
        };
        let mut selector = Selector::new(scope, node, name);
        selector.set = args.value("set");
        attributes.update_in_daemon(cluster, selector, value);
    }
    Ok(ToolOutput::default())
}

fn check_name_and_pattern(
    args: &Arguments,
    cluster: &SimulatedCluster,
    command: &str,
) -> Result<(), ToolError> {
    let has_name = args.has("name");
    let has_pattern = args.has("pattern");
    let options = NameScope::Options(SYNTAX.tool);
    let message = if has_name && has_pattern {
        "Error: --name and --pattern cannot be used at the same time"
    } else if has_pattern && matches!(command, "query" | "refresh") {
        "Error: pattern can only be used with delete or update"
    } else if has_name || has_pattern || command == "refresh" {
        return Ok(());
    } else if cluster.pacemaker.knows(options, "--pattern") {
        "Command requires --name or --pattern argument"
    } else {
        "Command requires --name argument"
    };
    Err(ToolError::usage(message))
}

fn query(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &Attributes,
    name: &str,
    node: &str,
) -> ToolResult {
    let pacemaker = cluster.pacemaker;
    let found: Vec<&Attribute> = attributes
        .transient()
        .filter(|attribute| attribute.name == name)
        .collect();
    if found.is_empty() {
        let message = format!("Could not query value of {name}: attribute does not exist");
        return Err(ToolError::Failed(exit_code::CONFIG, message));
    }
    let show = |node: &str| {
        let value = found
            .iter()
            .find(|attribute| attribute.node == node)
            .and_then(|attribute| attribute.value.as_deref())
            .unwrap_or_default();
        let escaped = escape_value(value, pacemaker);
        let text = format!("name=\"{name}\" host=\"{node}\" value=\"{escaped}\"\n");
        let element = Element::from_name("attribute")
            .with_attribute("name", name)
            .with_attribute("value", value)
            .with_attribute("host", node);
        ToolOutput::new(text, [element])
    };
    if args.has("all") {
        // Older releases let an agent's own node override --all.
        if is_called_by_agent() && !pacemaker.has(ReleaseChange::QueryOfAll) {
            return Ok(show(cluster.local_node()));
        }
    } else if args.has("node") || is_called_by_agent() || pacemaker.has(ReleaseChange::LocalQuery) {
        return Ok(show(node));
    }
    Ok(found
        .iter()
        .map(|attribute| show(&attribute.node))
        .collect())
}
