//! Whether each node can be fenced, also by devices that need a cluster resource in order to work.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ocfkit_cib::{Cib, Resource};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::ReleaseChange;
use ocfkit_source::text::list;

use crate::input::{Input, REFERENCES};
use crate::scores::Scores;

pub const COVERED: RuleInfo = RuleInfo {
    name: "nodes-fenceable",
    level: Level::Should,
    summary: "some fence device can target each node",
    source: "Pacemaker Explained, Fencing",
    explanation: "The resources of a node that cannot be fenced stay stopped when it dies. This is reported as should \
                  if a host list also names something that is no node, and otherwise as advice, since the file may \
                  hold only some of the devices. With no device at all, or with a watchdog, it is skipped.",
};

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

const ADDRESSES: [&str; 6] = ["ip", "ipaddr", "ipv6addr", "address", "hostname", "host"];

/// By device, the resources that it needs.
fn dependencies(input: &Input, results: &mut Vec<Finding>) -> BTreeMap<usize, BTreeSet<usize>> {
    fn addresses(resource: &Resource) -> impl Iterator<Item = String> {
        ADDRESSES.iter().filter_map(|name| {
            Some(
                resource
                    .parameters
                    .get(*name)?
                    .value
                    .trim()
                    .parse::<std::net::IpAddr>()
                    .ok()?
                    .to_string(),
            )
        })
    }
    let cib = input.cib;
    let is_address =
        |kind: &str| kind.starts_with("IPaddr") || kind == "IPv6addr" || kind.ends_with("move-ip");
    let holders = cib
        .primitives()
        .filter(|(_, it)| it.agent.rsplit(':').next().is_some_and(is_address));
    let managed: HashMap<String, usize> = holders
        .flat_map(|(index, it)| addresses(it).map(move |address| (address, index)))
        .collect();
    let mut needs: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for (index, device) in cib.fence_devices() {
        let entry = needs.entry(index).or_default();
        entry.extend(addresses(device).filter_map(|address| managed.get(&address)));
        for id in cib
            .meta(index, "depends-on")
            .unwrap_or_default()
            .split([' ', ','])
            .filter(|id| !id.is_empty())
        {
            match cib.find(id) {
                Some(needed) => entry.extend([needed]),
                None => results.push(
                    input.fail(
                        &REFERENCES,
                        device
                            .flaw(format!(
                                "{} depends on {id}, which is no resource",
                                device.id
                            ))
                            .about(id),
                    ),
                ),
            }
        }
    }
    for order in cib
        .orders
        .iter()
        .filter(|order| order.then.1.name() == "fence")
    {
        cib.members(order.then.0)
            .into_iter()
            .for_each(|device| needs.entry(device).or_default().extend([order.first.0]));
    }
    needs
}

/// The names in a device's host list and host map. In the map, commas separate the ports of one node.
pub fn listed_hosts(device: &Resource) -> impl Iterator<Item = &str> {
    let entries = |name: &str, separators: &'static [char]| {
        device
            .parameters
            .get(name)
            .into_iter()
            .flat_map(move |setting| setting.value.split(separators))
    };
    let mapped = entries("pcmk_host_map", &[' ', ';', '\t'])
        .filter_map(|entry| Some(entry.split_once([':', '='])?.0));
    entries("pcmk_host_list", &[' ', ',', ';', '\t'])
        .chain(mapped)
        .filter(|name| !name.is_empty())
}

pub fn can_target(cib: &Cib, device: usize, node: usize) -> bool {
    let mut names = listed_hosts(&cib.resources[device]).peekable();
    names.peek().is_none() || names.any(|name| name.eq_ignore_ascii_case(&cib.nodes[node].name))
}

fn coverage(input: &Input, devices: &[usize]) -> Option<Finding> {
    let cib = input.cib;
    if !input.has_fencing() {
        return Some(COVERED.skip("fencing is off"));
    } else if input.has_watchdog() {
        return Some(COVERED.skip("a watchdog fences"));
    } else if devices.is_empty() || cib.nodes.is_empty() {
        return Some(COVERED.skip("the configuration lists no fence devices, or no nodes"));
    }
    // A guest node is fenced by stopping its resource.
    let is_uncovered = |node: &usize| {
        cib.nodes[*node].attributes["#kind"] != "container"
            && !cib.is_replica(&cib.nodes[*node].name)
            && !devices.iter().any(|&device| can_target(cib, device, *node))
    };
    let uncovered: Vec<&str> = (0..cib.nodes.len())
        .filter(is_uncovered)
        .map(|node| &*cib.nodes[node].name)
        .collect();
    let mut all = devices.iter().map(|&device| &cib.resources[device]);
    let stray = all.find_map(|device| {
        Some((
            device,
            listed_hosts(device).find(|name| cib.node(name).is_none())?,
        ))
    });
    let message = format!("no fence device can target {}", list(&uncovered));
    let (level, flaw) = match stray {
        Some((it, name)) => (
            Level::Should,
            it.flaw(format!(
                "{message}, and {} lists {name}, which is no node",
                it.id
            )),
        ),
        None => (Level::Advice, cib.resources[devices[0]].flaw(message)),
    };
    (!uncovered.is_empty()).then(|| Finding {
        level,
        ..input.fail(&COVERED, flaw.about(uncovered.join("+")))
    })
}

/// The ways to fence a node, each with the devices that must all work.
fn ways(cib: &Cib, devices: &[usize], node: usize) -> Vec<Vec<usize>> {
    let mut levels: Vec<_> = cib
        .levels
        .iter()
        .filter(|level| level.targets.contains(&node))
        .collect();
    levels.sort_by_key(|level| level.index);
    match levels.is_empty() {
        true => devices
            .iter()
            .filter(|&&device| can_target(cib, device, node))
            .map(|&device| vec![device])
            .collect(),
        false => levels.iter().map(|level| level.devices.clone()).collect(),
    }
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let needs = dependencies(input, results);
    let devices: Vec<usize> = needs.keys().copied().collect();
    results.extend(coverage(input, &devices));
    if !input.has_fencing() || needs.values().all(BTreeSet::is_empty) {
        return;
    } else if cib.nodes.is_empty() {
        return results.extend(
            [&SELF_DEPENDENT, &DEADLOCK]
                .map(|rule| rule.skip("the configuration lists no nodes; give --node")),
        );
    }
    // A clone is elsewhere already, and what requires no fencing moves without waiting for it.
    let is_stuck = |resource: usize| {
        !cib.is_cloned(resource)
            && !matches!(cib.meta(resource, "requires"), Some("quorum" | "nothing"))
    };
    let scores = Scores::of(cib);
    let stuck = needs
        .values()
        .flatten()
        .filter(|&&resource| is_stuck(resource));
    let hosts: HashMap<usize, Vec<usize>> = stuck
        .map(|&resource| (resource, scores.allowed(resource)))
        .collect();
    let may_run = |resource: &usize, host: usize| {
        hosts
            .get(resource)
            .is_some_and(|nodes| nodes.contains(&host))
    };
    let needed_on = |device: usize, host: usize| {
        needs
            .get(&device)?
            .iter()
            .copied()
            .find(|it| may_run(it, host))
    };
    let name = |node: usize| cib.nodes[node].name.as_str();
    let mut own_goals: BTreeMap<(usize, usize, Level), Vec<&str>> = BTreeMap::new();
    for target in 0..cib.nodes.len() {
        let ways = ways(cib, &devices, target);
        let blocker = |way: &[usize], lost: &[usize]| {
            way.iter().find_map(|&device| {
                Some((
                    device,
                    lost.iter().find_map(|&host| needed_on(device, host))?,
                ))
            })
        };
        let blocked = |lost: &[usize]| {
            ways.iter()
                .map(|way| blocker(way, lost))
                .collect::<Option<Vec<_>>>()
                .and_then(|all| all.first().copied())
        };
        for (device, resource) in ways.iter().filter_map(|way| blocker(way, &[target])) {
            let level = if blocked(&[target]).is_some() {
                Level::Must
            } else {
                Level::Should
            };
            own_goals
                .entry((device, resource, level))
                .or_default()
                .push(name(target));
        }
        let partners: Vec<usize> = (0..cib.nodes.len())
            .filter(|&other| other != target && blocked(&[target, other]).is_some())
            .collect();
        let cause = partners
            .first()
            .and_then(|&other| blocked(&[other]).or(blocked(&[target, other])));
        let Some((device, resource)) = cause else {
            continue;
        };
        let device = &cib.resources[device];
        let resource = &cib.resources[resource].id;
        let target = name(target);
        let others = list(partners.iter().map(|&it| name(it)));
        let any = if partners.len() > 1 { "any of " } else { "" };
        let together =
            format!("{target} dies together with {any}{others} while that runs {resource}");
        let flaw = device
            .flaw(format!(
                "fencing deadlocks if {together}, which {} needs",
                device.id
            ))
            .about(target);
        let now = cib
            .controller
            .as_ref()
            .map(|dc| format!(" (now {dc})"))
            .unwrap_or_default();
        let order = match input
            .flag("concurrent-fencing")
            .unwrap_or(input.pacemaker.has(ReleaseChange::ConcurrentFencing))
        {
            true => "both are fenced at once unless one is the DC, which goes last".to_owned(),
            false => format!("they are fenced one at a time, with the DC{now} last"),
        };
        let keeps_quorum =
            cib.nodes.len() >= 5 || cib.property("no-quorum-policy") == Some("ignore");
        let consequence = format!(
            "{order}; in any order, {resource} stays stopped and Pacemaker gives up on {target}"
        );
        let risky =
            format!("requires=quorum on {resource}, which risks running it twice in a partition");
        results.push(Finding {
            level: if keeps_quorum {
                Level::Must
            } else {
                Level::Should
            },
            key: format!("{} {target} {others}", device.id),
            consequence: Some(consequence),
            expected: Some(format!(
                "a later fencing level for {target} that needs no resource; or {risky}"
            )),
            ..input.fail(&DEADLOCK, flaw)
        });
    }
    for ((device, resource, level), mut targets) in own_goals {
        targets.dedup();
        let device = &cib.resources[device];
        let resource = &cib.resources[resource].id;
        let message = format!(
            "{} can target {}, where {resource}, which it needs, may run",
            device.id,
            list(&targets)
        );
        let flaw = device
            .flaw(message)
            .about(resource)
            .about(targets.join("+"));
        results.push(Finding {
            level,
            ..input.fail(&SELF_DEPENDENT, flaw)
        });
    }
}
