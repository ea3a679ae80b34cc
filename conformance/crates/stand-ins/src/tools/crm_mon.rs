//! crm_mon, in the modes that print the status once.

use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::Attributes;
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult};
use crate::status::StatusView;
use crate::syntax::{Syntax, flag};

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_mon",
    options: &[
        flag('1', "one-shot"),
        flag('X', "as-xml"),
        flag('r', "inactive"),
        flag('n', "group-by-node"),
        flag('A', "show-node-attributes"),
        flag('f', "failcounts"),
    ],
    unsupported_options: "as-html/h brief/b daemonize/d disable-ncurses/N exclude/U \
        external-agent/E external-recipient/e fence-history/m hide-headers/D \
        include/I interval/i neg-locations/L node operations/o pending/j \
        pid-file/p quiet/Q resource show-description show-detail/R \
        simple-status/s tickets/c timing-details/t watch-fencing/W web-cgi/w \
        xml-file/x",
    letters_with_value: "ehimpxEILU",
};

pub fn run(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> ToolResult {
    // An agent may pipe a CIB in; it is the one that cibadmin gave it.
    if std::env::var("CIB_file").is_ok_and(|file| file == "/dev/stdin") {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    }
    let status = StatusView {
        cluster,
        attributes,
        shows_inactive: args.has("inactive") || args.wants_xml(),
    };
    if args.has("group-by-node") && (status.shows_inactive || args.has("as-xml")) {
        let what = "--group-by-node with inactive resources or XML";
        Err(ToolError::unsupported(what))
    } else if args.has("as-xml") {
        let document = Element::from_name("crm_mon")
            .with_attribute("version", cluster.pacemaker)
            .with_children(status.xml());
        Ok(ToolOutput::from_text(document.to_xml()))
    } else if args.wants_xml() {
        Ok(ToolOutput::new("", status.xml()))
    } else if args.has("one-shot") {
        Ok(ToolOutput::from_text(one_shot_text(args, &status)))
    } else {
        Err(ToolError::unsupported("this form of output"))
    }
}

fn one_shot_text(args: &Arguments, status: &StatusView) -> String {
    let mut sections = vec![status.summary_text()];
    if args.has("group-by-node") {
        sections.push(status.resources_by_node_text());
    } else {
        sections.push(status.nodes_text());
        sections.push(status.resources_text());
    }
    if args.has("show-node-attributes") {
        sections.extend(status.node_attributes_text());
    }
    if args.has("failcounts") {
        sections.push("Migration Summary:\n".into());
    }
    sections.join("\n")
}
