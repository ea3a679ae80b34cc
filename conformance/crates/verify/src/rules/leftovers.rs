//! Settings and constraints that are meant to be temporary, and easy to forget.

use ocfkit_cib::{INFINITY, Location, Node};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::list;

use crate::context::Context;

pub const MOVE_CLEARED: RuleInfo = RuleInfo {
    name: "move-cleared",
    level: Level::Advice,
    summary: "no constraint is left from a move or a ban",
    source: "Pacemaker Administration, Moving Resources",
    explanation: "The commands that move and ban a resource add a constraint whose id begins with cli-prefer or \
                  cli-ban, and it stays until it is cleared. A ban rules the node out even when no other is left. \
                  Give a constraint that is meant to stay another id.",
};

pub const ACTIVE: RuleInfo = RuleInfo {
    name: "cluster-active",
    level: Level::Advice,
    summary: "the cluster is not paused as a whole",
    source: "Pacemaker Explained, Cluster Options",
    explanation: "With maintenance-mode, Pacemaker starts, watches and recovers nothing. With stop-all-resources, or \
                  with every node in standby, it runs nothing. Each is right for a while, and easy to forget.",
};

/// The properties that pause the whole cluster, each with its effect.
const PAUSING_PROPERTIES: [(&str, &str); 2] = [
    (
        "maintenance-mode",
        "nothing is started, monitored or recovered",
    ),
    ("stop-all-resources", "every resource stays stopped"),
];

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    for location in &context.cib.locations {
        findings.extend(check_move(context, location));
    }
    check_paused(context, findings);
}

fn check_move(context: &Context, location: &Location) -> Option<Finding> {
    let cib = context.cib;
    let is_from_command =
        location.id.starts_with("cli-ban-") || location.id.starts_with("cli-prefer-");
    let score = location.scores.first()?.score;
    if !is_from_command || score.abs() < INFINITY {
        return None;
    }
    let id = cib.id(location.resource);
    let nodes = list(
        location
            .scores
            .iter()
            .map(|entry| &cib.nodes[entry.node].name),
    );
    let consequence = if score < 0 {
        format!("{id} cannot fail over to {nodes}")
    } else {
        format!("{id} is drawn back to {nodes} after every failover")
    };
    let message = format!("{} is left from a move or a ban of {id}", location.id);
    let flaw = Flaw::at(&location.span, message).with_name(&location.id);
    let remedy = format!("none, after clearing {id}");
    Some(context.fail_with_remedy(&MOVE_CLEARED, flaw, consequence, remedy))
}

fn check_paused(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for (name, consequence) in PAUSING_PROPERTIES {
        if let Some(setting) = cib.properties.get(name)
            && !setting.conditional
            && setting.as_bool() == Some(true)
        {
            let flaw = Flaw::at(&setting.span, format!("{name} is on")).with_name(name);
            let remedy = format!("{name}=false, once the work is done");
            findings.push(context.fail_with_remedy(&ACTIVE, flaw, consequence, remedy));
        }
    }
    if !cib.nodes.is_empty() && cib.nodes.iter().all(Node::is_in_standby) {
        findings.push(context.fail_with_remedy(
            &ACTIVE,
            Flaw::without_location("every node is in standby").with_name("standby"),
            "every resource stays stopped",
            "a node with standby=off",
        ));
    }
}
