//! What is meant for a while, and then forgotten.

use ocfkit_cib::{Cib, INFINITY, Node};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::list;

use crate::input::Input;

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

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    moves(input, results);
    pauses(input, results);
}

fn moves(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let left = cib
        .locations
        .iter()
        .filter(|it| it.id.starts_with("cli-ban-") || it.id.starts_with("cli-prefer-"));
    for location in left {
        let Some(&(_, score)) = location
            .scores
            .first()
            .filter(|(_, score)| score.abs() >= INFINITY)
        else {
            continue;
        };
        let id = &cib.resources[location.resource].id;
        let nodes = list(
            location
                .scores
                .iter()
                .map(|(node, _)| &cib.nodes[*node].name),
        );
        let consequence = match score < 0 {
            true => format!("{id} cannot fail over to {nodes}"),
            false => format!("{id} is drawn back to {nodes} after every failover"),
        };
        let message = format!("{} is left from a move or a ban of {id}", location.id);
        let flaw = Flaw::at(&location.span, message).about(&location.id);
        results.push(input.mistake(
            &MOVE_CLEARED,
            flaw,
            consequence,
            format!("none, after clearing {id}"),
        ));
    }
}

fn is_in_standby(node: &Node) -> bool {
    node.attributes
        .get("standby")
        .and_then(|value| ocfkit_ocf::boolean(value))
        == Some(true)
}

fn are_all_in_standby(cib: &Cib) -> bool {
    !cib.nodes.is_empty() && cib.nodes.iter().all(is_in_standby)
}

fn pauses(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let switches = [
        (
            "maintenance-mode",
            "nothing is started, monitored or recovered",
        ),
        ("stop-all-resources", "every resource stays stopped"),
    ];
    for (name, consequence) in switches {
        let Some(setting) = cib
            .properties
            .get(name)
            .filter(|setting| !setting.conditional)
        else {
            continue;
        };
        if ocfkit_ocf::boolean(&setting.value) == Some(true) {
            let flaw = Flaw::at(&setting.span, format!("{name} is on")).about(name);
            results.push(input.mistake(
                &ACTIVE,
                flaw,
                consequence,
                format!("{name}=false, once the work is done"),
            ));
        }
    }
    if are_all_in_standby(cib) {
        let flaw = Flaw::general("every node is in standby").about("standby");
        results.push(input.mistake(
            &ACTIVE,
            flaw,
            "every resource stays stopped",
            "a node with standby=off",
        ));
    }
}
