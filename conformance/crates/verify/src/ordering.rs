//! Whether the mandatory orders can all be followed.

use std::collections::{BTreeSet, HashMap, HashSet};

use ocfkit_cib::{Cib, Kind, Order};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::Flaw;
use ocfkit_source::text::list;
use petgraph::algo::{astar, is_cyclic_directed, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use crate::input::Input;

pub const ACYCLIC: RuleInfo = RuleInfo {
    name: "order-acyclic",
    level: Level::Must,
    summary: "the mandatory orders form no cycle",
    source: "Pacemaker Explained, Resource Constraints",
    explanation: "Each action in a cycle waits for another, so none of them runs. The order within groups, and start \
                  before promote, count too.",
};

pub const ACTIONS: RuleInfo = RuleInfo {
    name: "order-actions",
    level: Level::Must,
    summary: "each order names actions that Pacemaker can order",
    source: "Pacemaker's schema",
    explanation: "They are start, stop, promote and demote. then-action=\"fence\" was proposed, but no version \
                  accepts it. ocfkit still learns from it that a fence device needs a resource; declare that with the \
                  device's meta-attribute depends-on instead.",
};

const NAMES: [Action; 4] = [Action::Start, Action::Promote, Action::Demote, Action::Stop];

/// A resource, an action's place in `NAMES`, and whether it is the action's end or its beginning.
type Moment = (usize, usize, bool);
/// `None` for what Pacemaker implies.
type Edge<'a> = (Moment, Moment, Option<&'a Order>);

fn edges(cib: &Cib) -> Vec<Edge<'_>> {
    let mut edges = Vec::new();
    for (index, resource) in cib.resources.iter().enumerate() {
        let mut imply = |from: Moment, to: Moment| edges.push((from, to, None));
        for action in 0..NAMES.len() {
            imply((index, action, false), (index, action, true));
            for &child in &resource.children {
                imply((index, action, false), (child, action, false));
                imply((child, action, true), (index, action, true));
            }
        }
        imply((index, 0, true), (index, 1, false));
        imply((index, 2, true), (index, 3, false));
        for pair in resource
            .children
            .windows(2)
            .filter(|_| resource.kind == Kind::Group && cib.flag(index, "ordered") != Some(false))
        {
            imply((pair[0], 0, true), (pair[1], 0, false));
            imply((pair[1], 3, true), (pair[0], 3, false));
        }
    }
    for order in cib.orders.iter().filter(|order| order.mandatory) {
        let place = |(resource, action): &(usize, Action)| {
            Some((*resource, NAMES.iter().position(|name| name == action)?))
        };
        // Going up and coming down are separate transitions, and a symmetrical order's mirror has the same cycles.
        if let Some(((first, before), (then, after))) = place(&order.first)
            .zip(place(&order.then))
            .filter(|(first, then)| (first.1 < 2) == (then.1 < 2))
        {
            // A member waits only for its container to begin, so only the mirror can be a cycle.
            let is_member = cib.lineage(then).skip(1).any(|parent| parent == first);
            if is_member && !order.symmetrical {
                continue;
            }
            let mirrored = order.symmetrical && (before >= 2 || is_member);
            edges.push(if mirrored {
                (
                    (then, 3 - after, true),
                    (first, 3 - before, false),
                    Some(order),
                )
            } else {
                ((first, before, true), (then, after, false), Some(order))
            });
        }
    }
    edges
}

fn graph<'a>(
    edges: impl IntoIterator<Item = &'a Edge<'a>>,
) -> DiGraphMap<Moment, Option<&'a Order>> {
    let mut graph = DiGraphMap::new();
    for (from, to, order) in edges {
        if !graph.contains_edge(*from, *to) {
            graph.add_edge(*from, *to, *order);
        }
    }
    graph
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    for (order, action) in cib
        .orders
        .iter()
        .flat_map(|order| [(order, &order.first.1), (order, &order.then.1)])
        .filter(|(_, action)| !NAMES.contains(action))
    {
        let hint = if action.name() == "fence" {
            "; use the device's meta-attribute depends-on"
        } else {
            ""
        };
        let message = format!(
            "{} orders the action {action}, which Pacemaker rejects{hint}",
            order.id
        );
        results.push(
            input.fail(
                &ACTIONS,
                Flaw::at(&order.span, message)
                    .about(&order.id)
                    .about(action),
            ),
        );
    }
    let edges = edges(cib);
    let knots: Vec<Vec<Moment>> = kosaraju_scc(&graph(&edges))
        .into_iter()
        .filter(|moments| moments.len() > 1)
        .collect();
    let members = knots
        .iter()
        .enumerate()
        .flat_map(|(knot, moments)| moments.iter().map(move |it| (*it, knot)));
    let knot_of: HashMap<Moment, usize> = members.collect();
    let mut inside: Vec<Vec<&Edge>> = vec![Vec::new(); knots.len()];
    for edge in &edges {
        if let Some(&knot) = knot_of
            .get(&edge.0)
            .filter(|knot| knot_of.get(&edge.1) == Some(knot))
        {
            inside[knot].push(edge);
        }
    }
    for knot in inside {
        let whole = graph(knot.iter().copied());
        let mut blamed = HashSet::new();
        // Each order that lies on a cycle is accounted for once, so that a new one is not hidden by an old.
        for (from, to, order) in knot
            .iter()
            .filter_map(|(from, to, order)| Some((from, to, (*order)?)))
            .take(200)
        {
            let Some((_, path)) = astar(
                &whole,
                *to,
                |moment| moment == *from,
                |edge| usize::from(edge.2.is_some()),
                |_| 0,
            )
            .filter(|_| !blamed.contains(&*order.id)) else {
                continue;
            };
            let on_path = path
                .windows(2)
                .filter_map(|pair| Some(&*(*whole.edge_weight(pair[0], pair[1])?)?.id));
            let mut ids: BTreeSet<&str> = on_path.chain([&*order.id]).collect();
            blamed.extend(ids.iter().copied());
            for id in ids.clone().into_iter().take(100) {
                let is_kept = |edge: &&Edge| {
                    edge.2
                        .is_none_or(|order| order.id != id && ids.contains(&*order.id))
                };
                if is_cyclic_directed(&graph(knot.iter().copied().filter(is_kept))) {
                    ids.remove(id);
                }
            }
            let mut waiting: Vec<String> = path
                .iter()
                .map(|(resource, action, _)| {
                    format!("{} {}", NAMES[*action], cib.resources[*resource].id)
                })
                .collect();
            waiting.dedup();
            let what = if waiting.len() == 1 {
                "waits for itself"
            } else {
                "wait for each other in a cycle"
            };
            let message = format!("{} {what}, because of {}", list(waiting), list(&ids));
            let ids = Vec::from_iter(ids);
            let flaw = Flaw::at(&order.span, message).about(ids.join("+"));
            results.push(Finding {
                key: ids.join(" "),
                ..input.fail(&ACYCLIC, flaw)
            });
        }
    }
    let mut seen = HashSet::new();
    results.retain(|finding| finding.rule != ACYCLIC.name || seen.insert(finding.key.clone()));
}
