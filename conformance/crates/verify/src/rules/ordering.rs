//! Whether the mandatory orders can all be followed.

use std::collections::{BTreeSet, HashMap, HashSet};

use ocfkit_cib::{Cib, Order, ResourceIndex, ResourceVariant};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::Flaw;
use ocfkit_source::text::list;
use petgraph::algo::{astar, is_cyclic_directed, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use crate::context::Context;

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

/// How many orders of one strongly connected component are searched for a cycle.
const MAX_ORDERS_SEARCHED: usize = 200;
/// How many orders of one cycle are tested for whether it needs them.
const MAX_ORDERS_MINIMIZED: usize = 100;

/// The actions that Pacemaker can order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum OrderedAction {
    Start,
    Promote,
    Demote,
    Stop,
}

impl OrderedAction {
    const ALL: [Self; 4] = [Self::Start, Self::Promote, Self::Demote, Self::Stop];

    fn from_action(action: &Action) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|ordered| ordered.to_action() == *action)
    }

    fn to_action(self) -> Action {
        match self {
            Self::Start => Action::Start,
            Self::Promote => Action::Promote,
            Self::Demote => Action::Demote,
            Self::Stop => Action::Stop,
        }
    }

    fn inverse(self) -> Self {
        match self {
            Self::Start => Self::Stop,
            Self::Promote => Self::Demote,
            Self::Demote => Self::Promote,
            Self::Stop => Self::Start,
        }
    }

    fn goes_down(self) -> bool {
        matches!(self, Self::Demote | Self::Stop)
    }

    fn beginning(self, resource: ResourceIndex) -> Event {
        Event {
            resource,
            action: self,
            is_end: false,
        }
    }

    fn end(self, resource: ResourceIndex) -> Event {
        Event {
            resource,
            action: self,
            is_end: true,
        }
    }
}

/// The beginning or the end of an action on a resource.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Event {
    resource: ResourceIndex,
    action: OrderedAction,
    is_end: bool,
}

/// Says that one event comes before another.
#[derive(Clone, Copy)]
struct Edge<'a> {
    from: Event,
    to: Event,
    /// `None` for what Pacemaker implies.
    order: Option<&'a Order>,
}

type EventGraph<'a> = DiGraphMap<Event, Option<&'a Order>>;

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for order in &cib.orders {
        check_actions(context, order, findings);
    }
    let mut edges = implied_edges(cib);
    edges.extend(cib.orders.iter().filter_map(|order| order_edge(cib, order)));
    let mut reported = HashSet::new();
    for component in cyclic_components(&edges) {
        for finding in find_cycles(context, &component) {
            if reported.insert(finding.key.clone()) {
                findings.push(finding);
            }
        }
    }
}

fn check_actions(context: &Context, order: &Order, findings: &mut Vec<Finding>) {
    for side in [&order.first, &order.then] {
        let action = &side.action;
        if OrderedAction::from_action(action).is_some() {
            continue;
        }
        let mut message = format!(
            "{} orders the action {action}, which Pacemaker rejects",
            order.id
        );
        if side.is_fence() {
            message += "; use the device's meta-attribute depends-on";
        }
        let flaw = Flaw::at(&order.span, message)
            .with_name(&order.id)
            .with_name(action);
        findings.push(context.fail(&ACTIONS, flaw));
    }
}

/// The order within a resource, between a parent and its children, and within a group.
fn implied_edges(cib: &Cib) -> Vec<Edge<'_>> {
    use OrderedAction::{Demote, Promote, Start, Stop};

    let mut edges = Vec::new();
    let mut imply = |from: Event, to: Event| {
        edges.push(Edge {
            from,
            to,
            order: None,
        })
    };
    for (index, resource) in cib.resources.iter().enumerate() {
        for action in OrderedAction::ALL {
            imply(action.beginning(index), action.end(index));
            for &child in &resource.children {
                imply(action.beginning(index), action.beginning(child));
                imply(action.end(child), action.end(index));
            }
        }
        imply(Start.end(index), Promote.beginning(index));
        imply(Demote.end(index), Stop.beginning(index));
        if resource.variant == ResourceVariant::Group
            && cib.meta_flag(index, "ordered") != Some(false)
        {
            for pair in resource.children.windows(2) {
                imply(Start.end(pair[0]), Start.beginning(pair[1]));
                imply(Stop.end(pair[1]), Stop.beginning(pair[0]));
            }
        }
    }
    edges
}

/// `None` for an order that cannot be part of a cycle.
fn order_edge<'a>(cib: &Cib, order: &'a Order) -> Option<Edge<'a>> {
    let first = order.first.resource;
    let then = order.then.resource;
    let first_action = OrderedAction::from_action(&order.first.action)?;
    let then_action = OrderedAction::from_action(&order.then.action)?;
    // Going up and coming down are separate transitions.
    if !order.mandatory || first_action.goes_down() != then_action.goes_down() {
        return None;
    }
    // A member waits only for its parent to begin, so only the reverse order can be a cycle.
    let is_member = cib.ancestors(then).skip(1).any(|parent| parent == first);
    if is_member && !order.symmetrical {
        return None;
    }
    // The reverse of a symmetrical order has the same cycles, so one direction is enough.
    if order.symmetrical && (first_action.goes_down() || is_member) {
        return Some(Edge {
            from: then_action.inverse().end(then),
            to: first_action.inverse().beginning(first),
            order: Some(order),
        });
    }
    Some(Edge {
        from: first_action.end(first),
        to: then_action.beginning(then),
        order: Some(order),
    })
}

/// Of several edges between the same events, the first counts.
fn build_graph<'a>(edges: impl IntoIterator<Item = &'a Edge<'a>>) -> EventGraph<'a> {
    let mut graph = EventGraph::new();
    for edge in edges {
        if !graph.contains_edge(edge.from, edge.to) {
            graph.add_edge(edge.from, edge.to, edge.order);
        }
    }
    graph
}

/// The edges within each strongly connected component of more than one event.
fn cyclic_components<'a>(edges: &[Edge<'a>]) -> Vec<Vec<Edge<'a>>> {
    let mut components = kosaraju_scc(&build_graph(edges));
    components.retain(|events| events.len() > 1);
    let mut component_of: HashMap<Event, usize> = HashMap::new();
    for (component, events) in components.iter().enumerate() {
        component_of.extend(events.iter().map(|&event| (event, component)));
    }
    let mut inner_edges = vec![Vec::new(); components.len()];
    for edge in edges {
        if let Some(component) = component_of.get(&edge.from)
            && component_of.get(&edge.to) == Some(component)
        {
            inner_edges[*component].push(*edge);
        }
    }
    inner_edges
}

/// Each order that lies on a cycle is accounted for once, so that an old cycle hides no new one.
fn find_cycles(context: &Context, component: &[Edge]) -> Vec<Finding> {
    let graph = build_graph(component);
    let mut findings = Vec::new();
    let mut blamed: HashSet<&str> = HashSet::new();
    let explicit = component
        .iter()
        .filter_map(|edge| Some((edge, edge.order?)));
    for (edge, order) in explicit.take(MAX_ORDERS_SEARCHED) {
        if blamed.contains(order.id.as_str()) {
            continue;
        }
        let Some(way_back) = path_with_fewest_orders(&graph, edge.to, edge.from) else {
            continue;
        };
        let mut ids = BTreeSet::from([order.id.as_str()]);
        for step in way_back.windows(2) {
            if let Some(Some(on_path)) = graph.edge_weight(step[0], step[1]) {
                ids.insert(&on_path.id);
            }
        }
        blamed.extend(&ids);
        drop_needless_orders(component, &mut ids);
        findings.push(cycle_finding(context, order, &way_back, ids));
    }
    findings
}

fn path_with_fewest_orders(graph: &EventGraph, from: Event, to: Event) -> Option<Vec<Event>> {
    let (_cost, path) = astar(
        graph,
        from,
        |event| event == to,
        |(_, _, order)| usize::from(order.is_some()),
        |_| 0,
    )?;
    Some(path)
}

/// Removes each order without which the others still form a cycle.
fn drop_needless_orders(component: &[Edge], ids: &mut BTreeSet<&str>) {
    for candidate in ids.clone().into_iter().take(MAX_ORDERS_MINIMIZED) {
        let is_kept = |edge: &&Edge| match edge.order {
            Some(order) => order.id != candidate && ids.contains(order.id.as_str()),
            None => true,
        };
        let rest = build_graph(component.iter().filter(is_kept));
        if is_cyclic_directed(&rest) {
            ids.remove(candidate);
        }
    }
}

fn cycle_finding(
    context: &Context,
    order: &Order,
    cycle: &[Event],
    ids: BTreeSet<&str>,
) -> Finding {
    let describe = |event: &Event| {
        format!(
            "{} {}",
            event.action.to_action(),
            context.cib.id(event.resource)
        )
    };
    let mut waiting: Vec<String> = cycle.iter().map(describe).collect();
    waiting.dedup();
    let problem = match waiting.len() {
        1 => "waits for itself",
        _ => "wait for each other in a cycle",
    };
    let ids: Vec<&str> = ids.into_iter().collect();
    let message = format!("{} {problem}, because of {}", list(waiting), list(&ids));
    let flaw = Flaw::at(&order.span, message).with_name(ids.join("+"));
    let mut finding = context.fail(&ACYCLIC, flaw);
    finding.key = ids.join(" ");
    finding
}
