//! Whether a resource returns to a node that it prefers.

use std::collections::BTreeMap;

use ocfkit_cib::{INFINITY, Location, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::list;

use crate::input::Input;
use crate::scores::Scores;

pub const FAILBACK: RuleInfo = RuleInfo {
    name: "failback",
    level: Level::Advice,
    summary: "no resource fails back by itself",
    source: "Pacemaker Explained, Resource Constraints",
    explanation: "A resource that prefers a node by more than its stickiness returns there as soon as the node does, \
                  which is a second outage. The stickiness of a group's members adds up. Preferences that come \
                  through colocations are not counted.",
};

/// Returns a note about the resources that prefer a node and stay away all the same.
pub fn check(input: &Input, results: &mut Vec<Finding>) -> Vec<String> {
    let cib = input.cib;
    let mut by_resource: BTreeMap<usize, Vec<&Location>> = BTreeMap::new();
    for location in cib
        .locations
        .iter()
        .filter(|it| !cib.is_cloned(it.resource) && it.role != Role::Promoted)
    {
        by_resource
            .entry(cib.top(location.resource))
            .or_default()
            .push(location);
    }
    let scores = Scores::of(cib);
    let mut staying = Vec::new();
    for (resource, locations) in by_resource {
        let score = |node: usize| scores.on(resource, node).unwrap_or(0);
        let mut ranked = scores.nodes(resource, 0);
        ranked.sort_by_key(|&node| std::cmp::Reverse(score(node)));
        let Some(&second) = ranked.iter().find(|&&node| score(node) < score(ranked[0])) else {
            continue;
        };
        let home = ranked[0];
        let best = score(ranked[0]);
        let next = score(second);
        let stickiness = |member: usize| {
            cib.meta(member, "resource-stickiness")
                .and_then(ocfkit_cib::score)
                .unwrap_or(0)
        };
        let stickiness = cib
            .members(resource)
            .into_iter()
            .map(stickiness)
            .sum::<i64>()
            .min(INFINITY);
        let id = &cib.resources[resource].id;
        let node = &cib.nodes[home].name;
        if best > (next + stickiness).min(INFINITY) {
            let lead = if best >= INFINITY {
                "INFINITY".into()
            } else {
                (best - next).to_string()
            };
            let message = format!(
                "{id} will fail back to {node}: it prefers it by {lead}, and its stickiness is {stickiness}"
            );
            let place = locations
                .iter()
                .find(|location| location.scores.iter().any(|(named, _)| *named == home))
                .unwrap_or(&locations[0]);
            results.push(Finding {
                key: id.clone(),
                ..input.fail(&FAILBACK, Flaw::at(&place.span, message).about(id))
            });
        } else {
            staying.push(format!("{id} (to {node})"));
        }
    }
    (!staying.is_empty())
        .then(|| {
            format!(
                "{} will not fail back, because of stickiness",
                list(staying)
            )
        })
        .into_iter()
        .collect()
}
