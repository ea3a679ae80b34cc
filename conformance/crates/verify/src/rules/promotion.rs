//! What depends on a promoted instance needs two constraints: a colocation says where, and an
//! order says when.

use std::collections::{BTreeMap, HashMap, HashSet};

use ocfkit_cib::{Cib, Colocation, Order, ResourceIndex, ResourceRole, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::Flaw;
use petgraph::graphmap::DiGraphMap;
use petgraph::unionfind::UnionFind;
use petgraph::visit::{Bfs, Reversed, Walker};

use crate::context::Context;
use crate::location_scores::LocationScores;

pub const COLOCATED: RuleInfo = RuleInfo {
    name: "promotion-colocated",
    level: Level::Should,
    summary: "what starts after a promotion is colocated with the promoted instance",
    source: "Pacemaker Explained, Promotable Clone Constraints",
    explanation: "An order says when, not where. Without a colocation that names the promoted role, an address or a \
                  file system can start on a node whose instance is not promoted. A resource is not reported if its \
                  constraints place it elsewhere, or if a resource of another agent follows the promoted instance, \
                  since it may be a client that connects through that.",
};

pub const ORDERED: RuleInfo = RuleInfo {
    name: "promotion-ordered",
    level: Level::Should,
    summary: "what must run with a promoted instance starts after the promotion",
    source: "Pacemaker Explained, Promotable Clone Constraints",
    explanation: "A colocation says where, not when, so the resource can start while its instance is still \
                  unpromoted. A file system on a replicated disk then fails to mount. An order that waits for the \
                  clone's start in place of its promotion is reported as should. No order at all is advice, since an \
                  address can do without one.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    check_colocations(context, findings);
    check_orders(context, findings);
}

/// Names a set of colocated resources.
type SetId = usize;

/// The sets of top-level resources that positive colocations draw to one node. A clone stands for
/// its promoted instance.
struct ColocatedSets<'a> {
    cib: &'a Cib,
    sets: UnionFind<ResourceIndex>,
    /// By set, the agents of its uncloned primitives, if it has any.
    plain_agents: HashMap<SetId, HashSet<&'a str>>,
    /// Pairs of sets that a colocation keeps apart, or ties by an unpromoted instance.
    separated: HashSet<(SetId, SetId)>,
    /// By set and clone, the colocation that ties the set to any of the clone's instances.
    with_any_instance: HashMap<(SetId, ResourceIndex), &'a Colocation>,
}

impl<'a> ColocatedSets<'a> {
    fn new(cib: &'a Cib) -> Self {
        let is_on_one_node =
            |side: ResourceRole| side.role == Role::Promoted || !cib.is_cloned(side.resource);
        let mut sets = UnionFind::new(cib.resources.len());
        for &Colocation {
            dependent,
            primary,
            score,
            ..
        } in &cib.colocations
        {
            if score > 0 && is_on_one_node(dependent) && is_on_one_node(primary) {
                sets.union(
                    cib.top_level(dependent.resource),
                    cib.top_level(primary.resource),
                );
            }
        }
        let mut colocated = Self {
            cib,
            sets,
            plain_agents: HashMap::new(),
            separated: HashSet::new(),
            with_any_instance: HashMap::new(),
        };
        for colocation in &cib.colocations {
            colocated.relate_sets(colocation);
        }
        for (index, resource) in cib.primitives() {
            if !cib.is_cloned(index) {
                let set = colocated.set_of(index);
                colocated
                    .plain_agents
                    .entry(set)
                    .or_default()
                    .insert(&resource.agent);
            }
        }
        colocated
    }

    fn relate_sets(&mut self, colocation: &'a Colocation) {
        let Colocation {
            dependent,
            primary,
            score,
            ..
        } = *colocation;
        let dependent_set = self.set_of(dependent.resource);
        let primary_set = self.set_of(primary.resource);
        if score < 0 || dependent.role == Role::Unpromoted || primary.role == Role::Unpromoted {
            self.separated.insert((dependent_set, primary_set));
            self.separated.insert((primary_set, dependent_set));
        } else if score > 0 && primary.role == Role::Started {
            let clone = self.cib.top_level(primary.resource);
            self.with_any_instance
                .insert((dependent_set, clone), colocation);
        }
    }

    fn set_of(&self, resource: ResourceIndex) -> SetId {
        self.sets.find(self.cib.top_level(resource))
    }

    /// Whether something with another agent follows the promoted instance, so that `resource` may
    /// connect through that.
    fn may_be_client(&self, resource: ResourceIndex, clone: ResourceIndex) -> bool {
        let Some(agents) = self.plain_agents.get(&self.set_of(clone)) else {
            return false;
        };
        let has_other_agent =
            |member: ResourceIndex| !agents.contains(self.cib.resources[member].agent.as_str());
        self.cib
            .primitives_in(resource)
            .into_iter()
            .any(has_other_agent)
    }
}

fn is_start_after_promotion(cib: &Cib, order: &Order) -> bool {
    order.mandatory
        && order.first.action == Action::Promote
        && order.then.action == Action::Start
        && cib.is_ever_promoted(order.first.resource)
        && !cib.is_cloned(order.then.resource)
}

/// Whether the resource may share a node with the clone, and may also end up on one that has no
/// promoted instance.
fn may_miss_promoted_instance(
    scores: &LocationScores,
    resource: ResourceIndex,
    clone: ResourceIndex,
) -> bool {
    let cib = scores.cib;
    if cib.nodes.is_empty() {
        return true;
    }
    let own_nodes = scores.allowed_nodes(resource);
    let clone_nodes = scores.allowed_nodes(clone);
    let shared = own_nodes
        .iter()
        .filter(|node| clone_nodes.contains(node))
        .count();
    let is_promoted_everywhere = cib
        .promoted_max(clone)
        .is_some_and(|max| max >= clone_nodes.len());
    shared > 0 && !(is_promoted_everywhere && shared == own_nodes.len())
}

fn check_colocations(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let colocated = ColocatedSets::new(cib);
    let scores = LocationScores::new(cib);
    // A rule about an attribute that the agent sets can do the work of a colocation.
    let placed_by_rules: HashSet<SetId> = cib
        .placed_at_run_time
        .iter()
        .map(|&resource| colocated.set_of(resource))
        .collect();
    for order in cib
        .orders
        .iter()
        .filter(|order| is_start_after_promotion(cib, order))
    {
        let clone = cib.top_level(order.first.resource);
        let resource = order.then.resource;
        let own_set = colocated.set_of(resource);
        let promoted_set = colocated.set_of(clone);
        if own_set == promoted_set
            || placed_by_rules.contains(&own_set)
            || colocated.separated.contains(&(own_set, promoted_set))
            || !may_miss_promoted_instance(&scores, resource, clone)
        {
            continue;
        }
        let id = cib.id(resource);
        let clone_id = cib.id(clone);
        let (span, problem) = match colocated.with_any_instance.get(&(own_set, clone)) {
            Some(colocation) => (
                &colocation.span,
                format!("{} colocates it with any instance", colocation.id),
            ),
            None if colocated.may_be_client(resource, clone) => continue,
            None => (&order.span, "is not colocated with it".into()),
        };
        let message = format!("{id} starts after the promotion of {clone_id}, but {problem}");
        findings.push(context.fail_with_remedy(
            &COLOCATED,
            Flaw::at(span, message).with_name(id).with_name(clone_id),
            format!("{id} can start on a node where {clone_id} is not promoted"),
            format!("a colocation of {id} with the Promoted role of {clone_id}"),
        ));
    }
}

/// The orders in which top-level resources start and are promoted.
#[derive(Default)]
struct StartOrder {
    graph: DiGraphMap<ResourceIndex, ()>,
    /// By clone, what is ordered right after its promotion.
    after_promotion: HashMap<ResourceIndex, Vec<ResourceIndex>>,
}

impl StartOrder {
    fn new(cib: &Cib) -> Self {
        let mut start_order = Self::default();
        for order in &cib.orders {
            if !order.first.is_start_or_promote() || !order.then.is_start_or_promote() {
                continue;
            }
            let first = cib.top_level(order.first.resource);
            let then = cib.top_level(order.then.resource);
            start_order.graph.add_edge(first, then, ());
            if order.first.action == Action::Promote {
                start_order
                    .after_promotion
                    .entry(first)
                    .or_default()
                    .push(then);
            }
        }
        start_order
    }

    /// All that comes after the clone's promotion or before the clone, however indirectly.
    fn ordered_around(&self, clone: ResourceIndex) -> HashSet<ResourceIndex> {
        let predecessors = Bfs::new(&self.graph, clone).iter(Reversed(&self.graph));
        let mut found: HashSet<ResourceIndex> = predecessors.collect();
        let mut pending = self
            .after_promotion
            .get(&clone)
            .cloned()
            .unwrap_or_default();
        while let Some(resource) = pending.pop() {
            if found.insert(resource) {
                pending.extend(self.graph.neighbors(resource));
            }
        }
        found
    }
}

fn follows_promoted_instance(cib: &Cib, colocation: &Colocation) -> bool {
    colocation.is_mandatory_together()
        && colocation.primary.role == Role::Promoted
        && cib.is_ever_promoted(colocation.primary.resource)
        && !cib.is_cloned(colocation.dependent.resource)
}

fn check_orders(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let mut by_clone: BTreeMap<ResourceIndex, Vec<&Colocation>> = BTreeMap::new();
    for colocation in &cib.colocations {
        if follows_promoted_instance(cib, colocation) {
            let clone = cib.top_level(colocation.primary.resource);
            by_clone.entry(clone).or_default().push(colocation);
        }
    }
    let start_order = StartOrder::new(cib);
    for (clone, colocations) in by_clone {
        let ordered = start_order.ordered_around(clone);
        for colocation in colocations {
            let resource = cib.top_level(colocation.dependent.resource);
            if ordered.contains(&resource) {
                continue;
            }
            let id = cib.id(resource);
            let clone_id = cib.id(clone);
            let (level, problem) = if start_order.graph.contains_edge(clone, resource) {
                (Level::Should, "waits only for the clone's start")
            } else {
                (Level::Advice, "does not wait for the promotion")
            };
            let message =
                format!("{id} runs with the promoted instance of {clone_id}, but {problem}");
            let finding = context.fail_with_remedy(
                &ORDERED,
                Flaw::at(&colocation.span, message)
                    .with_name(id)
                    .with_name(clone_id),
                format!("{id} can start before {clone_id} is promoted"),
                format!("an order: promote {clone_id}, then start {id}"),
            );
            findings.push(Finding { level, ..finding });
        }
    }
}
