//! The same resource with IPv6 addresses in the place of IPv4 ones, or the other way round.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::address_spellings::{address, is_prefix_length, with_zeros};
use super::prelude::*;

/// Neighbours stay neighbours.
fn counterpart(address: IpAddr) -> (IpAddr, &'static str) {
    match address {
        IpAddr::V4(it) if it.is_loopback() => (Ipv6Addr::LOCALHOST.into(), "128"),
        IpAddr::V4(it) if it.is_unspecified() => (Ipv6Addr::UNSPECIFIED.into(), "0"),
        IpAddr::V4(it) => {
            let [_, _, network, host] = it.octets().map(u16::from);
            (
                Ipv6Addr::new(0x2001, 0xdb8, 0xa00 + network, 0, 0, 0, 0, host).into(),
                "64",
            )
        }
        IpAddr::V6(it) if it.is_loopback() => (Ipv4Addr::LOCALHOST.into(), "8"),
        IpAddr::V6(it) if it.is_unspecified() => (Ipv4Addr::UNSPECIFIED.into(), "0"),
        IpAddr::V6(it) => (
            Ipv4Addr::new(198, 18, it.octets()[5], it.octets()[15]).into(),
            "24",
        ),
    }
}

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let given = Vec::from_iter(
        usage
            .given()
            .filter_map(|(it, value)| Some((&it.name, address(value)?))),
    );
    let Some(&(_, (first, _))) = given.first() else {
        return Vec::new();
    };
    let twin = |holding: &HostObject| {
        let (old, link) = holding.address()?;
        let (new, length) = counterpart(
            address(old)
                .filter(|(it, _)| it.is_ipv4() == first.is_ipv4())?
                .0,
        );
        Some(format!(
            "ip address add {new}/{length} dev {}{}",
            quote(link),
            if new.is_ipv6() { " nodad" } else { "" }
        ))
    };
    let translated = |id: &str, circumstances: &str, spell: fn(IpAddr) -> String| {
        let twins = usage.set_up.iter().filter_map(twin).map(Step::Shell);
        let mut disturbance =
            Disturbance::new(Tolerance::Alternative, id, circumstances).then(twins);
        for (name, (old, length)) in &given {
            let (new, usual) = counterpart(*old);
            disturbance = disturbance.set(
                name,
                spell(new)
                    + &if length.is_empty() {
                        String::new()
                    } else {
                        format!("/{usual}")
                    },
            );
        }
        let lengths = usage
            .given()
            .filter(|(it, value)| is_prefix_length(it) && value.parse::<u8>().is_ok());
        disturbance
            .then(lengths.map(|(it, _)| Step::Set(it.name.clone(), counterpart(first).1.into())))
            .short_life()
    };
    let long = |address: IpAddr| {
        if let IpAddr::V6(it) = address {
            with_zeros(it).to_uppercase()
        } else {
            address.to_string()
        }
    };
    match first {
        IpAddr::V4(_) => vec![
            translated("ipv6", "with IPv6 addresses", |it| it.to_string()),
            translated(
                "long-ipv6",
                "with IPv6 addresses in capitals and with leading zeros",
                long,
            ),
        ],
        IpAddr::V6(_) => vec![translated("ipv4", "with IPv4 addresses", |it| {
            it.to_string()
        })],
    }
}
