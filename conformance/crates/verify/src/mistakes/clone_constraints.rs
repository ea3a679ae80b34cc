//! Constraints that mean more for a clone than for a plain resource.

use std::collections::HashSet;

use ocfkit_cib::{Cib, Colocation, INFINITY, Kind, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::Flaw;

use crate::input::Input;
use crate::scores::Scores;

pub const INTERLEAVED: RuleInfo = RuleInfo {
    name: "clones-interleaved",
    level: Level::Should,
    summary: "a clone that follows another on each node waits only for its own node's instance",
    source: "Pacemaker Explained, Clone Options",
    explanation: "Without interleave=true on the later clone, each of its instances depends on every instance of the \
                  earlier one. They restart on all nodes whenever one node joins, or one instance recovers. Set \
                  interleave=false if that is meant.",
};

pub const DIRECTION: RuleInfo = RuleInfo {
    name: "colocation-direction",
    level: Level::Should,
    summary: "no clone is confined to the node of a plain resource",
    source: "Pacemaker Explained, Clone Constraints",
    explanation: "A colocation places its first resource by its second. With the clone first, only the instance beside \
                  the plain resource may run, and a promotable clone is left with no standby. Swap the two, or name \
                  the promoted role. A clone with clone-max=1 is not reported.",
};

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let scores = Scores::of(input.cib);
    check_interleaving(input, &scores, results);
    check_direction(input, &scores, results);
}

/// Whether it is in a clone that is meant to run on more than one node.
fn spans_nodes(scores: &Scores, resource: usize) -> bool {
    let cib = scores.cib;
    let clone = cib.top(resource);
    let has_room = cib.nodes.is_empty() || scores.allowed(clone).len() > 1;
    cib.resources[clone].kind == Kind::Clone
        && has_room
        && !matches!(cib.meta(clone, "clone-max"), Some("0" | "1"))
}

/// The colocations that allow a resource, in any role, only on the very nodes of another.
fn confining(cib: &Cib) -> impl Iterator<Item = &Colocation> {
    let confines = |it: &&Colocation| {
        it.score >= INFINITY && it.attribute == "#uname" && it.dependent.1 == Role::Started
    };
    cib.colocations.iter().filter(confines)
}

fn check_interleaving(input: &Input, scores: &Scores, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let on_each_node = confining(cib).filter(|it| it.primary.1 == Role::Started);
    let colocated: HashSet<(usize, usize)> = on_each_node
        .map(|it| (cib.top(it.primary.0), cib.top(it.dependent.0)))
        .collect();
    for order in &cib.orders {
        let first = cib.top(order.first.0);
        let then = cib.top(order.then.0);
        let is_start_after_start =
            order.mandatory && order.first.1 == Action::Start && order.then.1 == Action::Start;
        if !is_start_after_start || first == then || !colocated.contains(&(first, then)) {
            continue;
        }
        if spans_nodes(scores, first)
            && spans_nodes(scores, then)
            && !cib.has_meta(then, "interleave")
        {
            let earlier = &cib.resources[first].id;
            let later = &cib.resources[then];
            let message = format!(
                "{} follows {earlier} on each node, but is not interleaved",
                later.id
            );
            results.push(input.mistake(
                &INTERLEAVED,
                later.flaw(message).about(earlier),
                format!(
                    "{} restarts on all nodes whenever {earlier} starts on one",
                    later.id
                ),
                format!("the meta-attribute interleave=true on {}", later.id),
            ));
        }
    }
}

fn check_direction(input: &Input, scores: &Scores, results: &mut Vec<Finding>) {
    let cib = input.cib;
    for colocation in confining(cib) {
        let clone = cib.top(colocation.dependent.0);
        let plain = colocation.primary.0;
        // All instances of a unique clone may share a node.
        let is_unique = cib.flag(clone, "globally-unique") == Some(true);
        if !spans_nodes(scores, clone)
            || is_unique
            || cib.is_cloned(plain)
            || !cib.applies(colocation)
        {
            continue;
        }
        let clone_id = &cib.resources[clone].id;
        let plain_id = &cib.resources[plain].id;
        let role = if cib.promoted_max(clone).is_some() {
            "the Promoted role of "
        } else {
            ""
        };
        let message = format!(
            "{} places the clone {clone_id} by {plain_id}, which runs on one node",
            colocation.id
        );
        results.push(
            input.mistake(
                &DIRECTION,
                Flaw::at(&colocation.span, message)
                    .about(&colocation.id)
                    .about(clone_id),
                format!("{clone_id} stays stopped on all other nodes"),
                format!("a colocation of {plain_id} with {role}{clone_id}"),
            ),
        );
    }
}
