//! The same resource with IPv6 addresses in the place of IPv4 ones, or the other way round.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::prelude::*;
use crate::support::addresses::{AddressValue, is_prefix_length, with_leading_zeros, with_prefix};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let first = observed
        .given_parameters()
        .into_iter()
        .find_map(|(_, value)| AddressValue::parse(value));
    let Some(AddressValue { address: first, .. }) = first else {
        return Vec::new();
    };
    let translated = |name: &str, circumstances: &str, spell: fn(IpAddr) -> String| {
        Experiment::new(Impact::MayRefuse, name, circumstances)
            .steps(add_counterparts_to_links(observed, first))
            .steps(translate_parameters(observed, first, spell))
            .short_life_cycle()
    };
    if first.is_ipv6() {
        return vec![translated("ipv4", "with IPv4 addresses", short_form)];
    }
    vec![
        translated("ipv6", "with IPv6 addresses", short_form),
        translated(
            "long-ipv6",
            "with IPv6 addresses in capitals and with leading zeros",
            long_form,
        )
        .only_a_spelling(),
    ]
}

fn short_form(address: IpAddr) -> String {
    address.to_string()
}

fn long_form(address: IpAddr) -> String {
    match address {
        IpAddr::V6(address) => with_leading_zeros(address).to_uppercase(),
        IpAddr::V4(address) => address.to_string(),
    }
}

/// An address of the other family, with the prefix length that is usual for it.
struct Counterpart {
    address: IpAddr,
    prefix: &'static str,
}

/// Neighbours stay neighbours.
fn counterpart(address: IpAddr) -> Counterpart {
    let (address, prefix) = match address {
        IpAddr::V4(old) if old.is_loopback() => (Ipv6Addr::LOCALHOST.into(), "128"),
        IpAddr::V4(old) if old.is_unspecified() => (Ipv6Addr::UNSPECIFIED.into(), "0"),
        IpAddr::V4(old) => {
            let [_, _, network, host] = old.octets().map(u16::from);
            let new = Ipv6Addr::new(0x2001, 0xdb8, 0xa00 + network, 0, 0, 0, 0, host);
            (new.into(), "64")
        }
        IpAddr::V6(old) if old.is_loopback() => (Ipv4Addr::LOCALHOST.into(), "8"),
        IpAddr::V6(old) if old.is_unspecified() => (Ipv4Addr::UNSPECIFIED.into(), "0"),
        IpAddr::V6(old) => {
            let new = Ipv4Addr::new(198, 18, old.octets()[5], old.octets()[15]);
            (new.into(), "24")
        }
    };
    Counterpart { address, prefix }
}

/// For the set-up's addresses that are of the same family as the resource's `first`.
fn add_counterparts_to_links(observed: &Observations, first: IpAddr) -> Vec<Step> {
    let mut steps = Vec::new();
    for old in observed
        .setup_objects
        .iter()
        .filter_map(HostObject::as_address)
    {
        if old.ip.is_ipv4() != first.is_ipv4() {
            continue;
        }
        let new = counterpart(old.ip);
        let mut command = format!(
            "ip address add {}/{} dev {}",
            new.address,
            new.prefix,
            quote(&old.link)
        );
        if new.address.is_ipv6() {
            command += " nodad";
        }
        steps.push(Step::Shell(command));
    }
    steps
}

fn translate_parameters(
    observed: &Observations,
    first: IpAddr,
    spell: fn(IpAddr) -> String,
) -> Vec<Step> {
    let mut addresses = Vec::new();
    let mut prefix_lengths = Vec::new();
    for (parameter, value) in observed.given_parameters() {
        let name = parameter.name.clone();
        if let Some(old) = AddressValue::parse(value) {
            let new = counterpart(old.address);
            let prefix = old.prefix.and(Some(new.prefix));
            addresses.push(Step::Set {
                name,
                value: with_prefix(spell(new.address), prefix),
            });
        } else if is_prefix_length(parameter) && value.parse::<u8>().is_ok() {
            prefix_lengths.push(Step::Set {
                name,
                value: counterpart(first).prefix.into(),
            });
        }
    }
    [addresses, prefix_lengths].concat()
}
