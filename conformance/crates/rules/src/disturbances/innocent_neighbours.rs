//! Things that are near the resource, or look a little like it, and have nothing to do with it.

use crate::prelude::*;
use crate::support::bystanders::{BYSTANDER, in_background, plant_neighbours};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let neighbours = [
        similar_paths(observed),
        namesake(observed),
        viewer(observed),
        similar_mount(observed),
        other_route(observed),
        other_routing_policy(observed),
        other_firewall_rule(observed),
    ];
    neighbours
        .into_iter()
        .flatten()
        .map(|experiment| observed.whole_life_cycle(experiment))
        .collect()
}

fn beside(name: &str, description: &str) -> Experiment {
    Experiment::new(
        Impact::Harmless,
        format!("innocent:{name}"),
        format!("beside {description}"),
    )
}

fn similar_paths(observed: &Observations) -> Option<Experiment> {
    let steps = plant_neighbours(observed);
    (!steps.is_empty()).then(|| beside("paths", "paths with similar names").steps(steps))
}

fn namesake(observed: &Observations) -> Option<Experiment> {
    let service = observed.footprint.running.processes.first()?;
    let name = file_name(service.command.split([' ', ':']).next()?);
    let path = format!("/run/innocent/{name}");
    let command = format!("install -D /bin/sleep {0}; {0} 7d", quote(&path));
    let experiment = beside("namesake", &format!("another program called {name}"));
    Some(experiment.shell(in_background(&command)))
}

fn viewer(observed: &Observations) -> Option<Experiment> {
    let mut paths = Vec::new();
    for parameter in observed.given_paths() {
        paths.push(quote(&observed.agent.expand(&parameter.path)).into_owned());
    }
    if paths.is_empty() || observed.footprint.running.processes.is_empty() {
        return None;
    }
    let command = format!("{BYSTANDER} viewer {}", paths.join(" "));
    let experiment = beside(
        "viewer",
        "a process that has the resource's paths as arguments",
    );
    Some(experiment.shell(in_background(&command)))
}

fn similar_mount(observed: &Observations) -> Option<Experiment> {
    let mount = observed.resource_objects(ObjectKind::Mount).next()?;
    let path = format!("{}2", mount.name);
    let command = format!("mkdir -p {0}; mount -t tmpfs innocent {0}", quote(&path));
    Some(beside("mount", "a mount with a similar name").shell(command))
}

/// A route that goes the same way to another network.
fn other_route(observed: &Observations) -> Option<Experiment> {
    let route = observed
        .resource_objects(ObjectKind::Route)
        .filter_map(HostObject::as_route)
        .min_by_key(|route| !route.is_to_network())?;
    let network = if route.is_ipv6 {
        "2001:db8:ffff::/64"
    } else {
        "198.19.255.0/24"
    };
    let command = route.command_to_add_for(network);
    Some(beside("route", &format!("a route to {network}")).shell(command))
}

/// A policy that leads another network to the same table.
fn other_routing_policy(observed: &Observations) -> Option<Experiment> {
    let table = observed
        .resource_objects(ObjectKind::Route)
        .find_map(HostObject::policy_table)?;
    let command = format!(
        "ip rule add from 198.19.255.0/24 table {} priority 32700",
        quote(table)
    );
    Some(beside("policy", "another routing policy").shell(command))
}

/// A rule in the same chain, unless that is the agent's own.
fn other_firewall_rule(observed: &Observations) -> Option<Experiment> {
    let rule = observed
        .resource_objects(ObjectKind::FirewallRule)
        .find_map(HostObject::as_iptables_rule)?;
    let is_built_in = ["INPUT", "OUTPUT", "FORWARD", "ROUTING"]
        .iter()
        .any(|chain| rule.chain.ends_with(chain));
    let command = rule.command_to_append("-p udp --dport 9 -j ACCEPT");
    is_built_in.then(|| beside("firewall", "another firewall rule").shell(command))
}
