//! Other ways to write the same address, network or link.

use std::net::{IpAddr, Ipv4Addr};

use crate::prelude::*;
use crate::support::addresses::{AddressValue, is_prefix_length, with_leading_zeros, with_prefix};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

/// Only some spellings are the same to every program. The others are for the agent to take or
/// refuse.
struct Spelling {
    how: &'static str,
    value: String,
    impact: Impact,
}

impl Spelling {
    fn equivalent(how: &'static str, value: String) -> Self {
        Self {
            how,
            value,
            impact: Impact::Harmless,
        }
    }

    fn refusable(how: &'static str, value: String) -> Self {
        Self {
            how,
            value,
            impact: Impact::MayRefuse,
        }
    }
}

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for (parameter, given) in observed.given_parameters() {
        let name = &parameter.name;
        for Spelling { how, value, impact } in spellings(parameter, given) {
            if value != given {
                let experiment = Experiment::new(
                    impact,
                    format!("{name}:{how}"),
                    format!("with {name}={value}"),
                );
                let experiment = experiment.only_a_spelling().set(name, value);
                experiments.push(observed.whole_life_cycle(experiment));
            }
        }
        if observed
            .made_by_setup(ObjectKind::Link)
            .any(|link| link.name == given)
        {
            let circumstances = format!("with {name} naming the link by its alternative name");
            let experiment =
                Experiment::new(Impact::MayRefuse, format!("{name}:altname"), circumstances)
                    .shell(format!(
                        "ip link property add dev {} altname enp0s7",
                        quote(given)
                    ))
                    .set(name, "enp0s7")
                    .only_a_spelling();
            experiments.push(experiment.short_life_cycle());
        }
    }
    experiments
}

fn spellings(parameter: &Parameter, value: &str) -> Vec<Spelling> {
    if let Some(parsed) = AddressValue::parse(value) {
        return spellings_of_address(parsed, value);
    }
    if is_hardware_address(value) {
        return other_cases(value);
    }
    match dotted_mask(value) {
        Some(mask) if parameter.name.contains("mask") => {
            vec![Spelling::equivalent("dotted-mask", mask)]
        }
        Some(mask) if is_prefix_length(parameter) => vec![Spelling::refusable("dotted-mask", mask)],
        _ => Vec::new(),
    }
}

fn spellings_of_address(
    AddressValue { address, prefix }: AddressValue,
    value: &str,
) -> Vec<Spelling> {
    let mut spellings = Vec::new();
    if let IpAddr::V6(address) = address {
        let padded = with_prefix(with_leading_zeros(address), prefix);
        spellings.push(Spelling::equivalent("leading-zeros", padded));
        spellings.push(Spelling::equivalent(
            "shortest",
            with_prefix(address, prefix),
        ));
        if prefix.is_none() {
            spellings.push(Spelling::refusable("host-prefix", format!("{address}/128")));
        }
        spellings.extend(other_cases(value));
    } else if prefix.is_none() {
        spellings.push(Spelling::refusable("host-prefix", format!("{address}/32")));
    } else if prefix == Some("32") {
        spellings.push(Spelling::refusable("no-prefix", address.to_string()));
    } else if let Some(mask) = prefix.and_then(dotted_mask) {
        spellings.push(Spelling::refusable(
            "dotted-mask",
            format!("{address}/{mask}"),
        ));
    }
    spellings
}

fn other_cases(value: &str) -> Vec<Spelling> {
    vec![
        Spelling::equivalent("upper-case", value.to_uppercase()),
        Spelling::equivalent("lower-case", value.to_lowercase()),
    ]
}

fn is_hardware_address(value: &str) -> bool {
    let is_byte = |part: &str| part.len() == 2 && u8::from_str_radix(part, 16).is_ok();
    value.len() == 17 && value.split(':').all(is_byte)
}

/// As `255.255.255.0` for `24`.
fn dotted_mask(prefix_length: &str) -> Option<String> {
    let host_bits = 32_u32.checked_sub(prefix_length.parse().ok()?)?;
    let mask = u32::MAX.checked_shl(host_bits)?;
    Some(Ipv4Addr::from(mask).to_string())
}
