//! Further addresses in the network of the resource's own, which its start and stop must spare.

use std::net::IpAddr;

use ocfkit_sandbox::Address;

use crate::prelude::*;
use crate::support::addresses::{AddressValue, Network, with_prefix};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

/// The resource's address, and what the set-up has put beside it.
struct Neighbourhood<'a> {
    own: &'a Address,
    network: Network,
    /// Those on the same link.
    of_setup: Vec<&'a Address>,
}

fn generate(observed: &Observations) -> Vec<Experiment> {
    let Some(neighbourhood) = Neighbourhood::find(observed) else {
        return Vec::new();
    };
    let experiments = [
        earlier_address(observed, &neighbourhood),
        longer_address(observed, &neighbourhood),
        later_address(&neighbourhood),
    ];
    experiments.into_iter().flatten().collect()
}

impl<'a> Neighbourhood<'a> {
    fn find(observed: &'a Observations) -> Option<Self> {
        let own = observed
            .resource_objects(ObjectKind::Address)
            .find_map(HostObject::as_address)?;
        let of_setup = observed
            .made_by_setup(ObjectKind::Address)
            .filter_map(HostObject::as_address)
            .filter(|address| address.link == own.link)
            .collect();
        Some(Self {
            own,
            network: Network::around(&own.cidr)?,
            of_setup,
        })
    }

    fn is_free(&self, ip: IpAddr) -> bool {
        ip != self.own.ip && self.of_setup.iter().all(|address| address.ip != ip)
    }

    /// One that begins with the resource's, as 192.0.2.10 does with 192.0.2.1.
    fn longer(&self) -> Option<IpAddr> {
        format!("{}0", self.own.ip).parse().ok()
    }

    fn nearby(&self) -> Option<IpAddr> {
        self.network
            .hosts_near(self.own.ip)
            .find(|ip| self.is_free(*ip))
    }

    fn cidr(&self, ip: IpAddr) -> String {
        format!("{ip}/{}", self.network.prefix_length)
    }

    fn add_command(&self, ip: IpAddr) -> String {
        format!(
            "ip address add {} dev {}",
            self.cidr(ip),
            quote(&self.own.link)
        )
    }
}

fn earlier_address(observed: &Observations, neighbourhood: &Neighbourhood) -> Option<Experiment> {
    let ip = neighbourhood.longer().or(neighbourhood.nearby())?;
    let circumstances = format!("beside the address {}", neighbourhood.cidr(ip));
    let experiment = Experiment::new(Impact::Harmless, "innocent:address", circumstances)
        .shell(neighbourhood.add_command(ip));
    Some(observed.whole_life_cycle(experiment))
}

/// No address begins with 192.0.2.50. So the resource gets 192.0.2.5, and the other is innocent.
fn longer_address(observed: &Observations, neighbourhood: &Neighbourhood) -> Option<Experiment> {
    let own = neighbourhood.own.ip;
    let mut text = own.to_string();
    text.pop();
    let shorter = text.parse().ok()?;
    let can_be_used = neighbourhood.network.contains(shorter) && neighbourhood.is_free(shorter);
    if neighbourhood.longer().is_some() || !can_be_used {
        return None;
    }
    let (parameter, value) =
        observed
            .given_parameters()
            .into_iter()
            .find_map(|(parameter, value)| {
                let value = AddressValue::parse(value).filter(|value| value.address == own)?;
                Some((&parameter.name, with_prefix(shorter, value.prefix)))
            })?;
    let circumstances = format!("with {parameter}={value}, beside the address {own}");
    let experiment = Experiment::new(Impact::MayRefuse, "innocent:longer-address", circumstances)
        .only_a_spelling()
        .shell(neighbourhood.add_command(own))
        .set(parameter, value);
    Some(experiment.short_life_cycle())
}

/// With the first IPv4 address of a network, the kernel removes all that came after it.
fn later_address(neighbourhood: &Neighbourhood) -> Option<Experiment> {
    let ip = neighbourhood.nearby()?;
    if ip.is_ipv6() || !neighbourhood.network.contains(ip) {
        return None;
    }
    let cidr = neighbourhood.cidr(ip);
    let circumstances = format!("with {cidr} as a secondary of the resource's address");
    let mut experiment =
        Experiment::new(Impact::AnyResult, "innocent:later-address", circumstances);
    let shares_network =
        |address: &&Address| Network::around(&address.cidr) == Some(neighbourhood.network);
    // The user's nodes are safe for as long as they have an address of their own in the network.
    if neighbourhood.of_setup.iter().any(shares_network) {
        let link = quote(&neighbourhood.own.link);
        experiment.circumstances += ", on a node with no other in that network";
        experiment = experiment
            .gravest_level(Level::Advice)
            .priority(Priority::Medium)
            .shell(format!("ip address flush dev {link} to {cidr}"));
    }
    Some(
        experiment
            .start()
            .shell(neighbourhood.add_command(ip))
            .stop(),
    )
}
