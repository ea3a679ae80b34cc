//! crm_simulate, for a cluster that is always at rest.

use crate::arguments::Arguments;
use crate::attributes::Attributes;
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult};
use crate::status::{StatusView, outline};
use crate::syntax::{Syntax, flag};

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_simulate",
    options: &[flag('L', "live-check"), flag('S', "simulate")],
    unsupported_options: "all-actions/a in-place/X node-down/d node-fail/f node-up/u op-fail/F \
        op-inject/i pending/j profile/P quiet/Q quorum/q repeat/N run/R \
        save-dotfile/D save-graph/G save-input/I save-output/O set-datetime/t \
        show-attrs/A show-failcounts/c show-scores/s show-utilization/U \
        ticket-activate/e ticket-grant/g ticket-revoke/r ticket-standby/b \
        watchdog/w xml-file/x xml-pipe/p",
    letters_with_value: "bdefgiqrtuwxDFGINOP",
};

pub fn run(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> ToolResult {
    if !args.has("live-check") || !args.has("simulate") || args.wants_xml() {
        return Err(ToolError::unsupported("this form of output"));
    }
    let status = StatusView {
        cluster,
        attributes,
        shows_inactive: true,
    };
    let nodes = status.nodes_text();
    // The resources are indented like the nodes, but have no heading of their own.
    let resources = outline("", &status.resources_text());
    let resources = &resources[":\n".len()..];
    let current = outline("Current cluster status", &nodes);
    let revised = outline("Revised Cluster Status", &nodes);
    Ok(ToolOutput::from_text(format!(
        "{current}\n{resources}\n\
         Transition Summary:\n\n\
         Executing Cluster Transition:\n\n\
         {revised}\n{resources}"
    )))
}
