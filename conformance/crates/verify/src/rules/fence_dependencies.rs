//! Fence devices that need a cluster resource in order to work.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use ocfkit_cib::{Cib, FencingLevel, NoQuorumPolicy, NodeIndex, Requires, Resource, ResourceIndex};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::ReleaseChange;
use ocfkit_source::text::list;

use super::references::REFERENCES;
use crate::context::Context;
use crate::fence_targets::can_target;
use crate::location_scores::LocationScores;

pub const SELF_DEPENDENT: RuleInfo = RuleInfo {
    name: "fence-self-dependent",
    level: Level::Must,
    summary: "no fence device targets a node that may run what the device needs",
    source: "Pacemaker Explained, Fence Devices Dependent on Other Resources",
    explanation: "When that node dies, the resource cannot move until the node is fenced, and the node cannot be \
                  fenced without the resource. ocfkit learns what a device needs from its meta-attribute depends-on, \
                  from an order with then-action=\"fence\", or from an address of the device that the cluster \
                  manages. If the node has another way to be fenced, this is reported as should.",
};

pub const DEADLOCK: RuleInfo = RuleInfo {
    name: "fence-deadlock",
    level: Level::Must,
    summary: "no two nodes deadlock fencing by dying together",
    source: "Red Hat bug 1721603",
    explanation: "If one node can be fenced only through a resource, and dies together with that resource's node, \
                  Pacemaker gives up on it and the resource stays stopped. Two remedies work in the scenarios that \
                  come with ocfkit. A later fencing level that needs no resource is safe. requires=quorum on the \
                  resource lets it move before fencing, at the risk of being active twice in a partition. \
                  concurrent-fencing does not help. If the loss of two nodes costs the quorum anyway, this is \
                  reported as should.",
};

const ADDRESS_PARAMETERS: [&str; 6] = ["ip", "ipaddr", "ipv6addr", "address", "hostname", "host"];
/// A cluster of this many nodes keeps its quorum when it loses two.
const NODES_TO_SURVIVE_TWO_LOSSES: usize = 5;

/// By fence device, the resources that it needs. Every device has an entry.
pub type DeviceNeeds = BTreeMap<ResourceIndex, BTreeSet<ResourceIndex>>;

/// Also reports each `depends-on` that names no resource.
pub fn find_needs(context: &Context, findings: &mut Vec<Finding>) -> DeviceNeeds {
    let cib = context.cib;
    let managed_addresses = managed_addresses(cib);
    let mut needs = DeviceNeeds::new();
    for (index, device) in cib.fence_devices() {
        let needed = needs.entry(index).or_default();
        needed.extend(addresses(device).filter_map(|address| managed_addresses.get(&address)));
        let declared = cib.meta(index, "depends-on").unwrap_or_default();
        for id in declared.split([' ', ',']).filter(|id| !id.is_empty()) {
            if let Some(resource) = cib.find_resource(id) {
                needed.insert(resource);
            } else {
                let message = format!("{} depends on {id}, which is no resource", device.id);
                findings.push(context.fail(&REFERENCES, device.flaw(message).with_name(id)));
            }
        }
    }
    for order in cib.orders.iter().filter(|order| order.then.is_fence()) {
        for device in cib.primitives_in(order.then.resource) {
            needs
                .entry(device)
                .or_default()
                .insert(order.first.resource);
        }
    }
    needs
}

fn addresses(resource: &Resource) -> impl Iterator<Item = IpAddr> {
    ADDRESS_PARAMETERS
        .iter()
        .filter_map(|name| resource.parameters.get(*name))
        .filter_map(|setting| setting.value.trim().parse().ok())
}

/// The addresses that the cluster brings up, each with its resource.
fn managed_addresses(cib: &Cib) -> HashMap<IpAddr, ResourceIndex> {
    let mut managed = HashMap::new();
    for (index, resource) in cib.primitives() {
        let agent_type = resource.agent.rsplit(':').next().unwrap_or_default();
        if agent_type.starts_with("IPaddr")
            || agent_type == "IPv6addr"
            || agent_type.ends_with("move-ip")
        {
            managed.extend(addresses(resource).map(|address| (address, index)));
        }
    }
    managed
}

pub fn check(context: &Context, needs: &DeviceNeeds, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    if !context.has_fencing() || needs.values().all(BTreeSet::is_empty) {
        return;
    }
    if cib.nodes.is_empty() {
        for rule in [&SELF_DEPENDENT, &DEADLOCK] {
            findings.push(rule.skip("the configuration lists no nodes; give --node"));
        }
        return;
    }
    let fencing = Fencing::new(cib, needs);
    check_self_dependence(context, &fencing, findings);
    for target in cib.node_indices() {
        findings.extend(check_deadlock(context, &fencing, target));
    }
}

/// A resource that a fence device needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Dependency {
    device: ResourceIndex,
    resource: ResourceIndex,
}

/// One way to fence a node: devices that must all work.
type Method = Vec<ResourceIndex>;

/// Answers which ways to fence a node still work when nodes are lost.
struct Fencing<'a> {
    cib: &'a Cib,
    needs: &'a DeviceNeeds,
    /// Where each needed resource may run, if it moves only after its node is fenced.
    hosts: HashMap<ResourceIndex, Vec<NodeIndex>>,
}

impl<'a> Fencing<'a> {
    fn new(cib: &'a Cib, needs: &'a DeviceNeeds) -> Self {
        let scores = LocationScores::new(cib);
        let mut hosts = HashMap::new();
        for &resource in needs.values().flatten() {
            let requires = cib.meta(resource, "requires").and_then(Requires::parse);
            // A clone is elsewhere already.
            if !cib.is_cloned(resource) && requires.is_none_or(Requires::waits_for_fencing) {
                hosts.insert(resource, scores.allowed_nodes(resource));
            }
        }
        Self { cib, needs, hosts }
    }

    /// The node's fencing levels or, without any, each device that can target it.
    fn methods_for(&self, target: NodeIndex) -> Vec<Method> {
        let cib = self.cib;
        let mut levels: Vec<&FencingLevel> = cib
            .fencing_levels
            .iter()
            .filter(|level| level.targets.contains(&target))
            .collect();
        if levels.is_empty() {
            return self
                .needs
                .keys()
                .filter(|&&device| can_target(&cib.resources[device], &cib.nodes[target]))
                .map(|&device| vec![device])
                .collect();
        }
        levels.sort_by_key(|level| level.index);
        levels.iter().map(|level| level.devices.clone()).collect()
    }

    fn may_be_stuck_on(&self, resource: ResourceIndex, node: NodeIndex) -> bool {
        self.hosts
            .get(&resource)
            .is_some_and(|nodes| nodes.contains(&node))
    }

    /// A dependency that keeps the method from working if these nodes are lost.
    fn find_blocker(&self, method: &Method, lost: &[NodeIndex]) -> Option<Dependency> {
        for &device in method {
            let Some(needed) = self.needs.get(&device) else {
                continue;
            };
            for &node in lost {
                let stuck = needed
                    .iter()
                    .find(|&&resource| self.may_be_stuck_on(resource, node));
                if let Some(&resource) = stuck {
                    return Some(Dependency { device, resource });
                }
            }
        }
        None
    }

    /// The blocker of the first method, if losing these nodes blocks every method.
    fn find_total_blocker(&self, methods: &[Method], lost: &[NodeIndex]) -> Option<Dependency> {
        let (first, others) = methods.split_first()?;
        let blocker = self.find_blocker(first, lost)?;
        let all_blocked = others
            .iter()
            .all(|method| self.find_blocker(method, lost).is_some());
        all_blocked.then_some(blocker)
    }
}

fn check_self_dependence(context: &Context, fencing: &Fencing, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let mut affected_nodes: BTreeMap<(Dependency, Level), Vec<&str>> = BTreeMap::new();
    for (target, node) in cib.nodes.iter().enumerate() {
        let methods = fencing.methods_for(target);
        let level = match fencing.find_total_blocker(&methods, &[target]) {
            Some(_) => Level::Must,
            None => Level::Should,
        };
        for method in &methods {
            if let Some(dependency) = fencing.find_blocker(method, &[target]) {
                affected_nodes
                    .entry((dependency, level))
                    .or_default()
                    .push(&node.name);
            }
        }
    }
    for ((dependency, level), mut targets) in affected_nodes {
        targets.dedup();
        let device = &cib.resources[dependency.device];
        let resource = cib.id(dependency.resource);
        let message = format!(
            "{} can target {}, where {resource}, which it needs, may run",
            device.id,
            list(&targets)
        );
        let flaw = device
            .flaw(message)
            .with_name(resource)
            .with_name(targets.join("+"));
        findings.push(Finding {
            level,
            ..context.fail(&SELF_DEPENDENT, flaw)
        });
    }
}

fn check_deadlock(context: &Context, fencing: &Fencing, target: NodeIndex) -> Option<Finding> {
    let cib = context.cib;
    let methods = fencing.methods_for(target);
    let blocker = |lost: &[NodeIndex]| fencing.find_total_blocker(&methods, lost);
    let partners: Vec<NodeIndex> = cib
        .node_indices()
        .filter(|&other| other != target && blocker(&[target, other]).is_some())
        .collect();
    let first_partner = *partners.first()?;
    let dependency = blocker(&[first_partner]).or_else(|| blocker(&[target, first_partner]))?;

    let device = &cib.resources[dependency.device];
    let resource = cib.id(dependency.resource);
    let target = &cib.nodes[target].name;
    let others = list(partners.iter().map(|&node| &cib.nodes[node].name));
    let any_of = if partners.len() > 1 { "any of " } else { "" };
    let message = format!(
        "fencing deadlocks if {target} dies together with {any_of}{others} while that runs \
         {resource}, which {} needs",
        device.id
    );
    let consequence = format!(
        "{}; in any order, {resource} stays stopped and Pacemaker gives up on {target}",
        describe_fencing_order(context)
    );
    let remedy = format!(
        "a later fencing level for {target} that needs no resource; or requires=quorum on \
         {resource}, which risks running it twice in a partition"
    );
    let flaw = device.flaw(message).with_name(target);
    let mut finding = context.fail_with_remedy(&DEADLOCK, flaw, consequence, remedy);
    finding.key = format!("{} {target} {others}", device.id);
    if !survives_two_losses(cib) {
        finding.level = Level::Should;
    }
    Some(finding)
}

fn survives_two_losses(cib: &Cib) -> bool {
    let policy = cib
        .property("no-quorum-policy")
        .and_then(NoQuorumPolicy::parse);
    cib.nodes.len() >= NODES_TO_SURVIVE_TWO_LOSSES || policy == Some(NoQuorumPolicy::Ignore)
}

/// Says in which order Pacemaker fences two lost nodes.
fn describe_fencing_order(context: &Context) -> String {
    let by_default = context.release.has(ReleaseChange::ConcurrentFencing);
    if context
        .property_flag("concurrent-fencing")
        .unwrap_or(by_default)
    {
        return "both are fenced at once unless one is the DC, which goes last".into();
    }
    match &context.cib.controller {
        Some(node) => format!("they are fenced one at a time, with the DC (now {node}) last"),
        None => "they are fenced one at a time, with the DC last".into(),
    }
}
