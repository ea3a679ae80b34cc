//! What depends on a promoted instance needs two constraints: a colocation says where, and an order says when.

use std::collections::{HashMap, HashSet};

use ocfkit_cib::{Cib, Colocation, INFINITY, Order, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::Flaw;
use petgraph::graphmap::DiGraphMap;
use petgraph::unionfind::UnionFind;
use petgraph::visit::{Bfs, Reversed, Walker};

use crate::input::Input;
use crate::scores::Scores;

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

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    check_colocations(input, results);
    check_orders(input, results);
}

/// Which top-level resources the positive colocations draw to the same node. A clone counts for its promoted instance.
struct Companions<'a> {
    cib: &'a Cib,
    sets: UnionFind<usize>,
    /// Each set, with the agents of the plain resources in it.
    agents: HashSet<(usize, &'a str)>,
    /// The sets that have a plain resource.
    with_followers: HashSet<usize>,
    /// Pairs of sets that a colocation keeps apart, or ties by an unpromoted instance.
    elsewhere: HashSet<(usize, usize)>,
    /// A set and a clone, with the colocation that ties it to any of the clone's instances.
    with_any_instance: HashMap<(usize, usize), &'a Colocation>,
}

impl<'a> Companions<'a> {
    fn new(cib: &'a Cib) -> Self {
        let is_on_one_node =
            |(resource, role): (usize, Role)| role == Role::Promoted || !cib.is_cloned(resource);
        let mut sets = UnionFind::new(cib.resources.len());
        for colocation in &cib.colocations {
            if colocation.score > 0
                && is_on_one_node(colocation.dependent)
                && is_on_one_node(colocation.primary)
            {
                sets.union(
                    cib.top(colocation.dependent.0),
                    cib.top(colocation.primary.0),
                );
            }
        }
        let set = |resource: usize| sets.find(cib.top(resource));

        let mut elsewhere = HashSet::new();
        let mut with_any_instance = HashMap::new();
        for colocation in &cib.colocations {
            let dependent = colocation.dependent;
            let primary = colocation.primary;
            if colocation.score < 0
                || dependent.1 == Role::Unpromoted
                || primary.1 == Role::Unpromoted
            {
                elsewhere.insert((set(dependent.0), set(primary.0)));
                elsewhere.insert((set(primary.0), set(dependent.0)));
            } else if colocation.score > 0 && primary.1 == Role::Started {
                with_any_instance.insert((set(dependent.0), cib.top(primary.0)), colocation);
            }
        }

        let plain = cib.primitives().filter(|(index, _)| !cib.is_cloned(*index));
        let agents: HashSet<(usize, &str)> = plain
            .map(|(index, resource)| (set(index), &*resource.agent))
            .collect();
        let with_followers = agents.iter().map(|(set, _)| *set).collect();
        Self {
            cib,
            sets,
            agents,
            with_followers,
            elsewhere,
            with_any_instance,
        }
    }

    fn set(&self, resource: usize) -> usize {
        self.sets.find(self.cib.top(resource))
    }

    /// Whether something of another kind follows the promoted instance, through which `resource` may reach it.
    fn may_be_client(&self, resource: usize, clone: usize) -> bool {
        let promoted = self.set(clone);
        let has_twin = |member: usize| {
            self.agents
                .contains(&(promoted, &*self.cib.resources[member].agent))
        };
        self.with_followers.contains(&promoted)
            && !self.cib.members(resource).into_iter().all(has_twin)
    }
}

fn is_start_after_promotion(cib: &Cib, order: &Order) -> bool {
    order.mandatory
        && order.first.1 == Action::Promote
        && order.then.1 == Action::Start
        && cib.is_ever_promoted(order.first.0)
        && !cib.is_cloned(order.then.0)
}

/// Whether the resource may share a node with the clone, and may also end up without a promoted instance.
fn can_part(scores: &Scores, resource: usize, clone: usize) -> bool {
    let cib = scores.cib;
    if cib.nodes.is_empty() {
        return true;
    }
    let own = scores.allowed(resource);
    let clones = scores.allowed(clone);
    let shared = own.iter().filter(|node| clones.contains(node)).count();
    let is_promoted_everywhere = cib.promoted_max(clone) >= Some(clones.len());
    shared > 0 && !(is_promoted_everywhere && shared == own.len())
}

fn check_colocations(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let companions = Companions::new(cib);
    let scores = Scores::of(cib);
    // A rule about an attribute that the agent sets can do the work of a colocation.
    let placed_by_rules: HashSet<usize> = cib
        .placed_at_run_time
        .iter()
        .map(|&it| companions.set(it))
        .collect();
    for order in cib
        .orders
        .iter()
        .filter(|order| is_start_after_promotion(cib, order))
    {
        let clone = cib.top(order.first.0);
        let resource = order.then.0;
        let own_set = companions.set(resource);
        let promoted_set = companions.set(clone);
        if own_set == promoted_set
            || placed_by_rules.contains(&own_set)
            || companions.elsewhere.contains(&(own_set, promoted_set))
            || !can_part(&scores, resource, clone)
        {
            continue;
        }
        let id = &cib.resources[resource].id;
        let clone_id = &cib.resources[clone].id;
        let (span, problem) = match companions.with_any_instance.get(&(own_set, clone)) {
            Some(colocation) => (
                &colocation.span,
                format!("{} colocates it with any instance", colocation.id),
            ),
            None if companions.may_be_client(resource, clone) => continue,
            None => (&order.span, "is not colocated with it".into()),
        };
        let message = format!("{id} starts after the promotion of {clone_id}, but {problem}");
        results.push(input.mistake(
            &COLOCATED,
            Flaw::at(span, message).about(id).about(clone_id),
            format!("{id} can start on a node where {clone_id} is not promoted"),
            format!("a colocation of {id} with the Promoted role of {clone_id}"),
        ));
    }
}

/// The orders in which resources come up, between top-level resources.
#[derive(Default)]
struct StartUp {
    graph: DiGraphMap<usize, ()>,
    /// By clone, what is ordered right after its promotion.
    after_promotion: HashMap<usize, Vec<usize>>,
}

impl StartUp {
    fn new(cib: &Cib) -> Self {
        let comes_up = |action: &Action| matches!(action, Action::Start | Action::Promote);
        let mut start_up = Self::default();
        for order in cib
            .orders
            .iter()
            .filter(|order| comes_up(&order.first.1) && comes_up(&order.then.1))
        {
            let first = cib.top(order.first.0);
            let then = cib.top(order.then.0);
            start_up.graph.add_edge(first, then, ());
            if order.first.1 == Action::Promote {
                start_up
                    .after_promotion
                    .entry(first)
                    .or_default()
                    .push(then);
            }
        }
        start_up
    }

    /// All that comes after the clone's promotion or before the clone, however indirectly.
    fn ordered_around(&self, clone: usize) -> HashSet<usize> {
        let mut found: HashSet<usize> = Bfs::new(&self.graph, clone)
            .iter(Reversed(&self.graph))
            .collect();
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

fn check_orders(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let follows_promoted = |colocation: &&Colocation| {
        colocation.score >= INFINITY
            && colocation.primary.1 == Role::Promoted
            && cib.is_ever_promoted(colocation.primary.0)
            && !cib.is_cloned(colocation.dependent.0)
    };
    let mut colocations: Vec<&Colocation> =
        cib.colocations.iter().filter(follows_promoted).collect();
    colocations.sort_by_key(|colocation| cib.top(colocation.primary.0));
    let start_up = StartUp::new(cib);
    for of_one_clone in colocations.chunk_by(|a, b| cib.top(a.primary.0) == cib.top(b.primary.0)) {
        let clone = cib.top(of_one_clone[0].primary.0);
        let ordered = start_up.ordered_around(clone);
        for colocation in of_one_clone {
            let resource = cib.top(colocation.dependent.0);
            if ordered.contains(&resource) {
                continue;
            }
            let id = &cib.resources[resource].id;
            let clone_id = &cib.resources[clone].id;
            let (level, problem) = match start_up.graph.contains_edge(clone, resource) {
                true => (Level::Should, "waits only for the clone's start"),
                false => (Level::Advice, "does not wait for the promotion"),
            };
            let message =
                format!("{id} runs with the promoted instance of {clone_id}, but {problem}");
            let finding = input.mistake(
                &ORDERED,
                Flaw::at(&colocation.span, message)
                    .about(id)
                    .about(clone_id),
                format!("{id} can start before {clone_id} is promoted"),
                format!("an order: promote {clone_id}, then start {id}"),
            );
            results.push(Finding { level, ..finding });
        }
    }
}
