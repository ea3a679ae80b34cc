//! Constraints that mean more for a clone than for a plain resource.

use std::collections::HashSet;

use ocfkit_cib::{Cib, Colocation, ResourceIndex, ResourceVariant, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::Flaw;

use crate::context::Context;
use crate::location_scores::LocationScores;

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

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let scores = LocationScores::new(context.cib);
    check_interleaving(context, &scores, findings);
    check_direction(context, &scores, findings);
}

/// Whether it is in a clone that is meant to run on more than one node.
fn spans_nodes(scores: &LocationScores, resource: ResourceIndex) -> bool {
    let cib = scores.cib;
    let clone = cib.top_level(resource);
    let has_room = cib.nodes.is_empty() || scores.allowed_nodes(clone).len() > 1;
    cib.variant(clone) == ResourceVariant::Clone
        && has_room
        && !matches!(cib.meta(clone, "clone-max"), Some("0" | "1"))
}

/// The colocations that allow a resource, in any role, only on the very nodes of another.
fn confining_colocations(cib: &Cib) -> impl Iterator<Item = &Colocation> {
    cib.colocations.iter().filter(|colocation| {
        colocation.is_mandatory_together()
            && colocation.is_by_node_name()
            && colocation.dependent.role == Role::Started
    })
}

fn check_interleaving(context: &Context, scores: &LocationScores, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let mut colocated = HashSet::new();
    for colocation in confining_colocations(cib) {
        if colocation.primary.role == Role::Started {
            let primary = cib.top_level(colocation.primary.resource);
            let dependent = cib.top_level(colocation.dependent.resource);
            colocated.insert((primary, dependent));
        }
    }
    for order in &cib.orders {
        let first = cib.top_level(order.first.resource);
        let then = cib.top_level(order.then.resource);
        let is_start_after_start = order.mandatory
            && order.first.action == Action::Start
            && order.then.action == Action::Start;
        if !is_start_after_start || first == then || !colocated.contains(&(first, then)) {
            continue;
        }
        if spans_nodes(scores, first)
            && spans_nodes(scores, then)
            && !cib.has_meta(then, "interleave")
        {
            let earlier = cib.id(first);
            let later = &cib.resources[then];
            let message = format!(
                "{} follows {earlier} on each node, but is not interleaved",
                later.id
            );
            findings.push(context.fail_with_remedy(
                &INTERLEAVED,
                later.flaw(message).with_name(earlier),
                format!(
                    "{} restarts on all nodes whenever {earlier} starts on one",
                    later.id
                ),
                format!("the meta-attribute interleave=true on {}", later.id),
            ));
        }
    }
}

fn check_direction(context: &Context, scores: &LocationScores, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for colocation in confining_colocations(cib) {
        let clone = cib.top_level(colocation.dependent.resource);
        let plain = colocation.primary.resource;
        // All instances of a unique clone may share a node.
        let is_unique = cib.meta_flag(clone, "globally-unique") == Some(true);
        if !spans_nodes(scores, clone)
            || is_unique
            || cib.is_cloned(plain)
            || !cib.is_in_effect(colocation)
        {
            continue;
        }
        let clone_id = cib.id(clone);
        let plain_id = cib.id(plain);
        let role = if cib.is_promotable(clone) {
            "the Promoted role of "
        } else {
            ""
        };
        let message = format!(
            "{} places the clone {clone_id} by {plain_id}, which runs on one node",
            colocation.id
        );
        findings.push(
            context.fail_with_remedy(
                &DIRECTION,
                Flaw::at(&colocation.span, message)
                    .with_name(&colocation.id)
                    .with_name(clone_id),
                format!("{clone_id} stays stopped on all other nodes"),
                format!("a colocation of {plain_id} with {role}{clone_id}"),
            ),
        );
    }
}
