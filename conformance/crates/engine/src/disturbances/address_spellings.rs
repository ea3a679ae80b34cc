//! Other ways to write the same address, network or link.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::prelude::*;

/// An address, and the slash and prefix length that may follow it.
pub fn address(value: &str) -> Option<(IpAddr, &str)> {
    let (address, length) = value.split_at(value.find('/').unwrap_or(value.len()));
    Some((address.parse().ok()?, length))
}

pub fn with_zeros(address: Ipv6Addr) -> String {
    address
        .segments()
        .map(|segment| format!("{segment:04x}"))
        .join(":")
}

pub fn is_prefix_length(parameter: &Parameter) -> bool {
    ["mask", "prefix", "cidr"]
        .iter()
        .any(|word| parameter.name.contains(word))
}

fn dotted(length: &str) -> Option<Ipv4Addr> {
    Some(
        u32::MAX
            .checked_shl(32_u32.checked_sub(length.parse().ok()?)?)?
            .into(),
    )
}

/// Only some spellings are the same to every program. The others are for the agent to take or refuse.
fn spellings(parameter: &Parameter, value: &str) -> Vec<(&'static str, Tolerance, Option<String>)> {
    let is_hardware = value.len() == 17
        && value
            .split(':')
            .all(|it| it.len() == 2 && u8::from_str_radix(it, 16).is_ok());
    let cases = [
        ("upper-case", value.to_uppercase()),
        ("lower-case", value.to_lowercase()),
    ];
    let cases = cases.map(|(how, value)| (how, Tolerance::Harmless, Some(value)));
    match address(value) {
        Some((IpAddr::V6(address), length)) => [
            (
                "leading-zeros",
                Tolerance::Harmless,
                Some(with_zeros(address) + length),
            ),
            (
                "shortest",
                Tolerance::Harmless,
                Some(format!("{address}{length}")),
            ),
            (
                "host-prefix",
                Tolerance::Alternative,
                length.is_empty().then(|| format!("{address}/128")),
            ),
        ]
        .into_iter()
        .chain(cases)
        .collect(),
        Some((address, "")) => vec![(
            "host-prefix",
            Tolerance::Alternative,
            Some(format!("{address}/32")),
        )],
        Some((address, "/32")) => vec![(
            "no-prefix",
            Tolerance::Alternative,
            Some(address.to_string()),
        )],
        Some((address, length)) => {
            vec![(
                "dotted-mask",
                Tolerance::Alternative,
                dotted(&length[1..]).map(|mask| format!("{address}/{mask}")),
            )]
        }
        None if is_hardware => cases.into(),
        None if is_prefix_length(parameter) => {
            let kind = if parameter.name.contains("mask") {
                Tolerance::Harmless
            } else {
                Tolerance::Alternative
            };
            vec![(
                "dotted-mask",
                kind,
                dotted(value).map(|mask| mask.to_string()),
            )]
        }
        None => Vec::new(),
    }
}

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for (parameter, value) in usage.given() {
        let name = &parameter.name;
        for (how, kind, other) in spellings(parameter, value) {
            let Some(other) = other.filter(|other| other != value) else {
                continue;
            };
            let disturbance = Disturbance::new(
                kind,
                format!("{name}:{how}"),
                format!("with {name}={other}"),
            );
            all.push(usage.whole_life(disturbance.set(name, other)));
        }
        if usage
            .set_up
            .iter()
            .any(|it| it.sort == ObjectKind::Link && it.name == value)
        {
            let circumstances = format!("with {name} naming the link by its alternative name");
            let disturbance = Disturbance::new(
                Tolerance::Alternative,
                format!("{name}:altname"),
                circumstances,
            );
            let named = disturbance.shell(format!(
                "ip link property add dev {} altname enp0s7",
                quote(value)
            ));
            all.push(named.set(name, "enp0s7").short_life());
        }
    }
    all
}
