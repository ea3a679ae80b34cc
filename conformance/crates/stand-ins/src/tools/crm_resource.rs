//! crm_resource: what agents ask about their own resource, its utilization, and bans.

use ocfkit_ocf::ReleaseChange;
use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::{Attribute, Attributes, NO_NODE, Scope, Selector};
use crate::cluster::{Role, SimulatedCluster};
use crate::output::{ToolError, ToolOutput, ToolResult};
use crate::syntax::{Syntax, alias, flag, with_value};

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_resource",
    options: &[
        with_value('r', "resource"),
        with_value('N', "node"),
        alias('H', "host-uname", "node"),
        flag('W', "locate"),
        with_value('g', "get-parameter"),
        with_value('p', "set-parameter"),
        with_value('v', "parameter-value"),
        with_value('d', "delete-parameter"),
        flag('B', "ban"),
        flag('O', "list-operations"),
        flag('m', "meta"),
        flag('z', "utilization"),
        flag('Q', "quiet"),
    ],
    unsupported_options: "agent all class cleanup/C clear/U constraints/a delete/D digests element \
        expired/e fail/F force-check force-demote force-promote force-start \
        force-stop force/f get-property/G interval/I lifetime/u list-agents \
        list-all-operations/o list-cts/c list-ocf-alternatives \
        list-ocf-providers list-options list-raw/l list-standards list/L master \
        move/M nvpair/i operation/n option promoted provider query-xml-raw/w \
        query-xml/q recursive refresh/R resource-type/t restart set-name/s \
        set-property/S show-metadata stack/A timeout/T validate wait why/Y \
        xml-file/x",
    letters_with_value: "GHINSTdginpstuvx",
};

const COMMANDS: [&str; 6] = [
    "locate",
    "get-parameter",
    "set-parameter",
    "delete-parameter",
    "ban",
    "list-operations",
];
/// When every listed operation last changed its result.
const OPERATION_TIME: &str = "Tue Nov 14 22:13:20 2023";

pub fn run(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> ToolResult {
    let command = args
        .last_of(&COMMANDS)
        .ok_or_else(|| ToolError::unsupported("listing resources"))?;
    if !args.positionals.is_empty() {
        return Err(ToolError::usage("non-option ARGV-elements:"));
    }
    if command == "list-operations" {
        return list_operations(args, cluster);
    }
    let id = args
        .value("resource")
        .ok_or_else(|| ToolError::usage("Must supply a resource id with -r"))?;
    let names_primitive = id.split(':').next() == Some(&cluster.resource);
    if !names_primitive && !names_clone(cluster, id) {
        return Err(ToolError::no_such_object(format!(
            "Resource '{id}' not found\nError performing operation: No such object"
        )));
    }
    // Pacemaker would put a clone's utilization where the schema allows none.
    let can_change = args.last_of(&["meta", "utilization"]) == Some("utilization")
        && !cluster.is_clone()
        && !args.wants_xml();
    match command {
        "locate" => Ok(locate(args, cluster, id)),
        "get-parameter" => Ok(get_parameter(args, cluster, attributes, id)),
        "ban" if args.has("node") && args.has("quiet") => ban(args, cluster, attributes, id),
        _ if !can_change => Err(ToolError::unsupported(format!("this use of --{command}"))),
        "set-parameter" => set_utilization(args, cluster, attributes, id),
        _ => delete_utilization(args, cluster, attributes, id, args.value(command)),
    }
}

fn names_clone(cluster: &SimulatedCluster, id: &str) -> bool {
    cluster.clone_id().as_deref() == Some(id)
}

fn ban(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
    id: &str,
) -> ToolResult {
    let node = cluster
        .resolve_node(args.value("node"))
        .map_err(|_| ToolError::unsupported("banning from a stranger"))?;
    let selector = Selector::new(Scope::Ban, node, Some(id));
    attributes.write_to_cib(cluster, selector, "-INFINITY")?;
    Ok(ToolOutput::default())
}

fn set_utilization(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
    resource: &str,
) -> ToolResult {
    let value = args.value("parameter-value").unwrap_or_default();
    if value.is_empty() {
        let message = "You need to supply a value with the -v option";
        return Err(ToolError::usage(message));
    }
    let name = args.value("set-parameter");
    let selector = Selector::new(Scope::ResourceUtilization, NO_NODE, name);
    let is_new = attributes.find(selector).next().is_none();
    attributes.write_to_cib(cluster, selector, value)?;
    let mut text = String::new();
    if !args.has("quiet")
        && let Some((Attribute { id, set, name, .. }, _)) = attributes.find(selector).next()
    {
        let set = if is_new {
            format!(" set={set}")
        } else {
            String::new()
        };
        text = format!("Set '{resource}' option: id={id}{set} name={name} value={value}\n");
    }
    Ok(ToolOutput::from_text(text))
}

fn delete_utilization(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
    resource: &str,
    name: Option<&str>,
) -> ToolResult {
    let selector = Selector::new(Scope::ResourceUtilization, NO_NODE, name);
    match attributes.delete_from_cib(selector)? {
        None if cluster.pacemaker.has(ReleaseChange::DeleteNeedsParameter) => {
            let message = "Error performing operation: No such object";
            Err(ToolError::no_such_object(message))
        }
        Some(Attribute { id, name, .. }) if !args.has("quiet") => {
            let text = format!("Deleted '{resource}' option: id={id} name={name}\n");
            Ok(ToolOutput::from_text(text))
        }
        _ => Ok(ToolOutput::default()),
    }
}

fn locate(args: &Arguments, cluster: &SimulatedCluster, id: &str) -> ToolOutput {
    let node = cluster.local_node();
    let role = cluster.role();
    let text = match role {
        Role::Stopped => return ToolOutput::from_stderr(format!("resource {id} is NOT running\n")),
        _ if args.has("quiet") => format!("{node}\n"),
        Role::Promoted => format!("resource {id} is running on: {node} Promoted\n"),
        _ => format!("resource {id} is running on: {node}\n"),
    };
    let mut element = Element::from_name("node").with_text(node);
    if role == Role::Promoted {
        element = element.with_attribute("state", "promoted");
    }
    let nodes = Element::from_name("nodes")
        .with_attribute("resource", id)
        .with_children([element]);
    ToolOutput::new(text, [nodes])
}

fn get_parameter(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &Attributes,
    id: &str,
) -> ToolOutput {
    let name = args.value("get-parameter").unwrap_or_default();
    let value = match args.last_of(&["meta", "utilization"]) {
        Some("meta") => cluster
            .clone_meta()
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value),
        _ if names_clone(cluster, id) => None,
        Some(_) => attributes.get(Scope::ResourceUtilization, NO_NODE, name),
        None => cluster.parameters.get(name).map(String::as_str),
    };
    let Some(value) = value else {
        let owner = if names_clone(cluster, id) {
            id.to_owned()
        } else if cluster.is_clone() {
            format!("{}:0", cluster.resource)
        } else {
            cluster.resource.clone()
        };
        return ToolOutput::from_stderr(format!("Attribute '{name}' not found for '{owner}'\n"));
    };
    let item = Element::from_name("item")
        .with_attribute("name", name)
        .with_text(value);
    let list = Element::from_name("list")
        .with_attribute("name", "attributes")
        .with_attribute("count", 1)
        .with_children([item]);
    ToolOutput::new(format!("{value}\n"), [list])
}

/// Lists the last operation on each node, and the monitor that follows it.
fn list_operations(args: &Arguments, cluster: &SimulatedCluster) -> ToolResult {
    if args.wants_xml() || args.has("resource") {
        return Err(ToolError::unsupported("this use of --list-operations"));
    }
    let id = &cluster.resource;
    let role = cluster.role();
    let agent = cluster.agent_name();
    let state = if cluster.pacemaker.has(ReleaseChange::OperationDone) {
        "Done"
    } else {
        "complete"
    };
    let wanted_node = args.value("node");
    let mut text = String::new();
    let mut call = 0;
    for (node_id, node) in cluster.numbered_nodes() {
        if wanted_node.is_some_and(|wanted| !wanted.eq_ignore_ascii_case(node)) {
            continue;
        }
        let role_on_node = if node_id == 1 { role } else { Role::Stopped };
        for (key, code) in operation_history(role_on_node) {
            call += 1;
            text += &format!(
                "{id}\t({agent}):\t {role}: {id}_{key} (node={node}, call={call}, rc={code}, \
                 last-rc-change='{OPERATION_TIME}', exec=1ms): {state}\n"
            );
        }
    }
    Ok(ToolOutput::from_text(text))
}

/// The keys and exit codes of the operations that leave a resource in this role.
fn operation_history(role: Role) -> &'static [(&'static str, u8)] {
    match role {
        Role::Stopped => &[("monitor_0", 7)],
        Role::Promoted => &[("promote_0", 0), ("monitor_10000", 8)],
        Role::Started | Role::Unpromoted => &[("start_0", 0), ("monitor_10000", 0)],
    }
}
