//! Things that are near the resource, or look a little like it, and have nothing to do with it.

use crate::prelude::*;
use crate::support::addresses::AddressValue;
use crate::support::bystanders::{BYSTANDER, in_background, plant_neighbours};

pub const GENERATOR: Generator = Generator {
    family: DisturbanceFamily::World,
    generate,
};

fn generate(usage: &Usage) -> Vec<Experiment> {
    let neighbours = [
        similar_paths(usage),
        namesake(usage),
        viewer(usage),
        similar_mount(usage),
        similar_address(usage),
        other_route(usage),
        other_firewall_rule(usage),
    ];
    neighbours
        .into_iter()
        .flatten()
        .map(|experiment| usage.whole_life_cycle(experiment))
        .collect()
}

fn beside(name: &str, description: &str) -> Experiment {
    Experiment::new(
        Tolerance::Harmless,
        format!("innocent:{name}"),
        format!("beside {description}"),
    )
}

fn similar_paths(usage: &Usage) -> Option<Experiment> {
    let steps = plant_neighbours(usage);
    (!steps.is_empty()).then(|| beside("paths", "paths with similar names").steps(steps))
}

fn namesake(usage: &Usage) -> Option<Experiment> {
    let service = usage.footprint.running.processes.first()?;
    let name = file_name(service.command.split([' ', ':']).next()?);
    let path = format!("/run/innocent/{name}");
    let command = format!("install -D /bin/sleep {0}; {0} 7d", quote(&path));
    let experiment = beside("namesake", &format!("another program called {name}"));
    Some(experiment.shell(in_background(&command)))
}

fn viewer(usage: &Usage) -> Option<Experiment> {
    let mut paths = Vec::new();
    for parameter in usage.given_paths() {
        paths.push(quote(&usage.agent.expand(&parameter.path)).into_owned());
    }
    if paths.is_empty() || usage.footprint.running.processes.is_empty() {
        return None;
    }
    let command = format!("{BYSTANDER} viewer {}", paths.join(" "));
    let experiment = beside(
        "viewer",
        "a process that has the resource's paths as arguments",
    );
    Some(experiment.shell(in_background(&command)))
}

fn similar_mount(usage: &Usage) -> Option<Experiment> {
    let mount = usage.held(ObjectKind::Mount).next()?;
    let path = format!("{}2", mount.name);
    let command = format!("mkdir -p {0}; mount -t tmpfs innocent {0}", quote(&path));
    Some(beside("mount", "a mount with a similar name").shell(command))
}

/// An address that begins with the resource's, as 192.0.2.10 does with 192.0.2.1.
fn similar_address(usage: &Usage) -> Option<Experiment> {
    let own = usage
        .held(ObjectKind::Address)
        .find_map(HostObject::as_address)?;
    let longer = own.cidr.replacen('/', "0/", 1);
    AddressValue::parse(&longer)?;
    let command = format!("ip address add {longer} dev {}", quote(&own.link));
    Some(beside("address", &format!("the address {longer}")).shell(command))
}

/// A route that goes the same way to another network.
fn other_route(usage: &Usage) -> Option<Experiment> {
    let mut routes = usage
        .held(ObjectKind::Route)
        .filter_map(HostObject::as_route);
    let route = routes.find(|route| route.is_to_network())?;
    let network = if route.is_ipv6 {
        "2001:db8:ffff::/64"
    } else {
        "198.19.255.0/24"
    };
    let command = route.command_to_add_for(network);
    Some(beside("route", &format!("a route to {network}")).shell(command))
}

/// A rule in the same chain, unless that is the agent's own.
fn other_firewall_rule(usage: &Usage) -> Option<Experiment> {
    let rule = usage
        .held(ObjectKind::FirewallRule)
        .find_map(HostObject::as_iptables_rule)?;
    let is_built_in = ["INPUT", "OUTPUT", "FORWARD", "ROUTING"]
        .iter()
        .any(|chain| rule.chain.ends_with(chain));
    let command = rule.command_to_append("-p udp --dport 9 -j ACCEPT");
    is_built_in.then(|| beside("firewall", "another firewall rule").shell(command))
}
