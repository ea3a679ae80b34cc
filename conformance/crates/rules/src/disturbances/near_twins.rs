//! Beside each thing that the resource makes or uses, another that differs in one field. An agent that
//! looks too loosely takes it for its own.

use crate::prelude::*;
use crate::support::addresses::AddressValue;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut twins = Vec::new();
    twins.extend(twins_of_route(observed));
    twins.extend(twins_of_address(observed));
    twins.extend(twins_of_link(observed));
    twins.extend(twins_of_mount(observed));
    twins
        .into_iter()
        .map(|experiment| observed.whole_life_cycle(experiment))
        .collect()
}

fn beside(name: &str, description: &str, command: String) -> Experiment {
    Experiment::new(
        Impact::Harmless,
        format!("twin:{name}"),
        format!("beside {description}"),
    )
    .shell(command)
}

fn twins_of_route(observed: &Observations) -> Vec<Experiment> {
    let Some(route) = observed
        .resource_objects(ObjectKind::Route)
        .find_map(HostObject::as_route)
    else {
        return Vec::new();
    };
    let same = route.command_to_add_for(&route.destination);
    let mut twins = vec![
        beside(
            "route-table",
            "the same route in another table",
            format!("{same} table 77"),
        ),
        // It leads the same way, so an agent may take it for its own.
        beside(
            "route-metric",
            "the same route with another metric",
            format!("{same} metric 777"),
        )
        .gravest_level(Level::Advice),
    ];
    if let Some((network, length)) = route.destination.split_once('/')
        && let Ok(length @ 0..31) = length.parse::<u8>()
    {
        let narrower = format!("{network}/{}", length + 1);
        twins.push(beside(
            "route-prefix",
            &format!("a route to {narrower}"),
            route.command_to_add_for(&narrower),
        ));
    }
    twins
}

fn twins_of_address(observed: &Observations) -> Option<Experiment> {
    let own = observed
        .resource_objects(ObjectKind::Address)
        .find_map(HostObject::as_address)?;
    let longer = format!("{}0", own.ip);
    AddressValue::parse(&longer)?;
    let command =
        format!("ip link add dev other0 up type bridge; ip address add {longer} dev other0");
    Some(beside(
        "address-link",
        &format!("the address {longer} on another link"),
        command,
    ))
}

fn twins_of_link(observed: &Observations) -> Vec<Experiment> {
    let held = observed.resource_objects(ObjectKind::Link);
    let used = observed
        .made_by_setup(ObjectKind::Link)
        .filter(|link| observed.uses_link(&link.name));
    let Some(link) = held.chain(used).next() else {
        return Vec::new();
    };
    let twin = |how: &str, name: String| {
        let command = format!(
            "ip link add dev {0} type bridge; ip address add 203.0.113.1/24 dev {0}",
            quote(&name)
        );
        beside(&format!("link-{how}"), &format!("the link {name}"), command)
    };
    vec![
        twin("suffix", format!("{}.1", link.name)),
        twin("prefix", format!("br-{}", link.name)),
    ]
}

fn twins_of_mount(observed: &Observations) -> Vec<Experiment> {
    let Some(mount) = observed.resource_objects(ObjectKind::Mount).next() else {
        return Vec::new();
    };
    let twin = |how: &str, path: String| {
        let command = format!("mkdir -p {0}; mount -t tmpfs twin {0}", quote(&path));
        beside(
            &format!("mount-{how}"),
            &format!("a mount on {path}"),
            command,
        )
    };
    vec![
        twin("prefix", format!("/mnt{}", mount.name)),
        twin("suffix", format!("{}-2", mount.name)),
    ]
}
