//! The network as real nodes have it, which is less tidy than a set-up makes it.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    if let Some(link) = observed
        .made_by_setup(ObjectKind::Link)
        .find(|link| observed.uses_link(&link.name))
    {
        experiments.push(with_alternative_name(link));
        // A VLAN's name, the longest that the kernel takes, and one that `ip` reads as a keyword
        // unless `dev` comes first.
        experiments.push(with_link_renamed(observed, link, "dotted", "bond0.100"));
        experiments.push(
            with_link_renamed(observed, link, "long", "enx00163e5a6b-7").priority(Priority::Medium),
        );
        experiments.push(
            with_link_renamed(observed, link, "short", "a")
                .priority(Priority::Medium)
                .gravest_level(Level::Advice),
        );
    }
    if observed.network_objects().next().is_some() {
        experiments.extend(with_leased_default_route(observed));
        experiments.push(with_second_network());
    }
    experiments
        .into_iter()
        .map(Experiment::short_life_cycle)
        .collect()
}

fn with_alternative_name(link: &HostObject) -> Experiment {
    let name = format!("link:{}:has-altname", link.name);
    let circumstances = format!("when {link} has an alternative name");
    let command = format!(
        "ip link property add dev {} altname enp0s7",
        quote(&link.name)
    );
    Experiment::new(Impact::Harmless, name, circumstances).shell(command)
}

fn with_link_renamed(
    observed: &Observations,
    link: &HostObject,
    how: &str,
    new_name: &str,
) -> Experiment {
    let name = format!("link:{}:{how}-name", link.name);
    let circumstances = format!("with {link} called {new_name}");
    let command = format!("ip link set dev {} name {new_name}", quote(&link.name));
    let mut experiment = Experiment::new(Impact::Harmless, name, circumstances).shell(command);
    for (parameter, value) in observed.given_parameters() {
        if value == link.name {
            experiment = experiment.set(&parameter.name, new_name);
        }
    }
    experiment
}

fn with_leased_default_route(observed: &Observations) -> Option<Experiment> {
    let route = observed.made_by_setup(ObjectKind::Route).find(|object| {
        object
            .as_route()
            .is_some_and(|route| route.is_plain_default() && !route.is_ipv6)
    })?;
    let mut command = format!(
        "{}; ip route add default {} proto dhcp",
        route.removal_command, route.detail
    );
    let mut addresses = observed
        .setup_objects
        .iter()
        .filter_map(HostObject::as_address);
    if let Some(source) = addresses.find(|address| address.ip.is_ipv4()) {
        command += &format!(" src {}", source.ip);
    }
    command += " metric 100";
    let experiment = Experiment::new(
        Impact::Harmless,
        "route:default:leased",
        "with a default route as DHCP makes it",
    );
    Some(experiment.shell(command))
}

fn with_second_network() -> Experiment {
    let command = "ip link add dev other0 up type bridge; ip address add 203.0.113.1/24 dev other0";
    Experiment::new(Impact::Harmless, "link:second", "with a second network")
        .priority(Priority::Medium)
        .shell(command)
}
