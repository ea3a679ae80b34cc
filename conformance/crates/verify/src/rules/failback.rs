//! Whether a resource returns to a node that it prefers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ocfkit_cib::{Cib, INFINITY, Location, NodeIndex, ResourceIndex, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::list;

use crate::context::Context;
use crate::location_scores::LocationScores;

pub const FAILBACK: RuleInfo = RuleInfo {
    name: "failback",
    level: Level::Advice,
    summary: "no resource fails back by itself",
    source: "Pacemaker Explained, Resource Constraints",
    explanation: "A resource that prefers a node by more than its stickiness returns there as soon as the node does, \
                  which is a second outage. The stickiness of a group's members adds up. Preferences that come \
                  through colocations are not counted.",
};

/// The node on which a resource has its highest score.
struct PreferredNode {
    node: NodeIndex,
    score: i64,
    /// The highest score that is lower.
    next_score: i64,
}

/// Also adds a note about the resources that prefer a node and stay away all the same.
pub fn check(context: &Context, findings: &mut Vec<Finding>, notes: &mut Vec<String>) {
    let cib = context.cib;
    let scores = LocationScores::new(cib);
    let mut staying = Vec::new();
    for (resource, locations) in locations_of_plain_resources(cib) {
        let Some(preferred) = find_preferred_node(&scores, resource) else {
            continue;
        };
        let id = cib.id(resource);
        let node = &cib.nodes[preferred.node].name;
        let stickiness = total_stickiness(cib, resource);
        if preferred.score <= (preferred.next_score + stickiness).min(INFINITY) {
            staying.push(format!("{id} (to {node})"));
            continue;
        }
        let lead = if preferred.score >= INFINITY {
            "INFINITY".into()
        } else {
            (preferred.score - preferred.next_score).to_string()
        };
        let message = format!(
            "{id} will fail back to {node}: it prefers it by {lead}, and its stickiness is {stickiness}"
        );
        let names_node = |location: &&&Location| {
            location
                .scores
                .iter()
                .any(|entry| entry.node == preferred.node)
        };
        let cause = locations.iter().find(names_node).unwrap_or(&locations[0]);
        let mut finding = context.fail(&FAILBACK, Flaw::at(&cause.span, message).with_name(id));
        finding.key = id.into();
        findings.push(finding);
    }
    if !staying.is_empty() {
        notes.push(format!(
            "{} will not fail back, because of stickiness",
            list(staying)
        ));
    }
}

/// By top-level resource that is no clone.
fn locations_of_plain_resources(cib: &Cib) -> BTreeMap<ResourceIndex, Vec<&Location>> {
    let mut by_resource: BTreeMap<ResourceIndex, Vec<&Location>> = BTreeMap::new();
    for location in &cib.locations {
        if !cib.is_cloned(location.resource) && location.role != Role::Promoted {
            by_resource
                .entry(cib.top_level(location.resource))
                .or_default()
                .push(location);
        }
    }
    by_resource
}

/// `None` if the resource has the same score wherever it can run.
fn find_preferred_node(scores: &LocationScores, resource: ResourceIndex) -> Option<PreferredNode> {
    let score_on = |node: NodeIndex| scores.get(resource, node).unwrap_or(0);
    let mut ranked = scores.non_negative_nodes(resource);
    ranked.sort_by_key(|&node| Reverse(score_on(node)));
    let node = *ranked.first()?;
    let score = score_on(node);
    let next_score = ranked
        .into_iter()
        .map(score_on)
        .find(|&other| other < score)?;
    Some(PreferredNode {
        node,
        score,
        next_score,
    })
}

fn total_stickiness(cib: &Cib, resource: ResourceIndex) -> i64 {
    let sum: i64 = cib
        .primitives_in(resource)
        .into_iter()
        .filter_map(|member| cib.meta(member, "resource-stickiness"))
        .filter_map(ocfkit_cib::parse_score)
        .sum();
    sum.min(INFINITY)
}
