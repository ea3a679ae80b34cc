//! crm_node: the nodes' names and ids, and quorum.

use ocfkit_ocf::ReleaseChange;
use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::Attributes;
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult, exit_code};
use crate::syntax::{Syntax, flag, with_value};

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_node",
    options: &[
        flag('n', "name"),
        flag('l', "list"),
        flag('p', "partition"),
        flag('i', "cluster-id"),
        flag('q', "quorum"),
        with_value('N', "name-for-id"),
        flag('Q', "quiet"),
        flag('C', "corosync"),
        flag('f', "force"),
    ],
    unsupported_options: "remove/R",
    letters_with_value: "NR",
};

const COMMANDS: [&str; 6] = [
    "name",
    "list",
    "partition",
    "cluster-id",
    "quorum",
    "name-for-id",
];

pub fn run(args: &Arguments, cluster: &SimulatedCluster, _: &mut Attributes) -> ToolResult {
    match args.last_of(&COMMANDS) {
        Some("name") => Ok(show_name(cluster.local_node())),
        Some("list") => {
            let lines: String = cluster
                .numbered_nodes()
                .map(|(id, name)| format!("{id} {name} member\n"))
                .collect();
            Ok(ToolOutput::new(lines, [members_xml(cluster)]))
        }
        Some("partition") => {
            let mut line = cluster.nodes.join(" ");
            if !cluster.pacemaker.has(ReleaseChange::TrimmedPartition) {
                line.push(' ');
            }
            Ok(ToolOutput::new(line + "\n", [members_xml(cluster)]))
        }
        Some("name-for-id") => name_for_id(cluster, args.value("name-for-id")),
        Some("quorum") => {
            let info = Element::from_name("cluster-info").with_attribute("quorum", true);
            Ok(ToolOutput::new("1\n", [info]))
        }
        Some("cluster-id") => {
            let info = Element::from_name("node-info").with_attribute("nodeid", 1);
            Ok(ToolOutput::new("1\n", [info]))
        }
        _ => Err(ToolError::usage("no command given")),
    }
}

fn name_for_id(cluster: &SimulatedCluster, wanted_id: Option<&str>) -> ToolResult {
    for (id, name) in cluster.numbered_nodes() {
        if wanted_id == Some(&id.to_string()) {
            return Ok(show_name(name));
        }
    }
    let message = "Node is not known to cluster".into();
    Err(ToolError::Unprefixed(exit_code::NO_HOST, message))
}

fn show_name(name: &str) -> ToolOutput {
    let info = Element::from_name("node-info")
        .with_attribute("nodeid", 0)
        .with_attribute("uname", name);
    ToolOutput::new(format!("{name}\n"), [info])
}

fn members_xml(cluster: &SimulatedCluster) -> Element {
    let members = cluster.numbered_nodes().map(|(id, name)| {
        Element::from_name("node")
            .with_attribute("id", id)
            .with_attribute("name", name)
            .with_attribute("state", "member")
    });
    Element::from_name("nodes").with_children(members)
}
