//! A second resource of the same agent that differs from the user's in one parameter.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::prelude::*;
use crate::support::addresses::{AddressValue, with_prefix};

const MAX_PARAMETERS: usize = 4;

/// The parameter in which a second resource differs, with its value there.
pub struct Twin<'a> {
    pub parameter: &'a Parameter,
    pub value: String,
    /// Its part of an id.
    pub label: &'static str,
    pub resource: String,
}

impl std::fmt::Display for Twin<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.parameter.name, self.label)
    }
}

/// The parameters that may say which resource is meant, with their values.
pub fn naming_parameters<'a>(context: &RuleContext<'a>) -> Vec<(&'a Parameter, &'a str)> {
    let mut found = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        let Some(value) = context.agent.given_value(&parameter.name) else {
            continue;
        };
        let is_choice = matches!(
            parameter.value_type,
            ParameterType::Boolean | ParameterType::Select
        );
        // A prepared file may name ports and paths, which a copy of it would share.
        let path = context.first_life_cycle.path_parameter(&parameter.name);
        let is_prepared =
            path.is_some_and(|path| matches!(path.kind, PathKind::File | PathKind::Program));
        let is_one_word = !value.is_empty() && !value.contains(' ') && !value.contains("{disk");
        let is_own_file = path.is_some_and(|path| path.kind == PathKind::Absent);
        if (parameter.required || parameter.is_unique() || is_own_file)
            && is_one_word
            && !is_choice
            && !is_prepared
            && !parameter.is_secret()
        {
            found.push((parameter, value));
        }
    }
    found.sort_by_key(|(parameter, _)| !parameter.is_unique());
    found.truncate(MAX_PARAMETERS);
    found
}

impl<'a> Twin<'a> {
    /// Those whose value, and whose name, holds the user's.
    pub fn near(agent: AgentInfo, parameter: &'a Parameter, value: &str) -> Vec<Self> {
        let twin = |label, value: String| Self {
            parameter,
            value,
            label,
            resource: format!("{}-2", agent.settings.instance()),
        };
        if let Some(AddressValue { address, prefix }) = AddressValue::parse(value) {
            let longer = format!("{address}0");
            let is_host = prefix.is_none() && longer.parse::<IpAddr>().is_ok();
            return Vec::from_iter(is_host.then(|| twin("longer", longer)));
        }
        if let Ok(number) = value.parse::<u32>() {
            let fits_a_port =
                |twin: &Self| number > u16::MAX.into() || twin.value.parse::<u16>().is_ok();
            let twins = [
                twin("longer", format!("{value}0")),
                twin("prefixed", format!("1{value}")),
            ];
            return twins.into_iter().filter(fits_a_port).collect();
        }
        let mut twins = vec![twin("longer", format!("{value}-2"))];
        if !value.contains('/') {
            twins.push(twin("prefixed", format!("a-{value}")));
        }
        twins
    }

    /// One that nothing could take for the user's resource, if this parameter tells them apart.
    pub fn far(parameter: &'a Parameter, value: &str) -> Self {
        let value = match (AddressValue::parse(value), value.parse::<u32>()) {
            (
                Some(AddressValue {
                    address: IpAddr::V4(address),
                    prefix,
                }),
                _,
            ) => with_prefix(distant_address(address), prefix),
            (
                Some(AddressValue {
                    address: IpAddr::V6(address),
                    prefix,
                }),
                _,
            ) => with_prefix(distant_ipv6_address(address), prefix),
            (_, Ok(number)) => number.saturating_add(1).to_string(),
            _ if value.contains('/') => format!("{}/other", parent(value)),
            _ => "other".into(),
        };
        Self {
            parameter,
            value,
            label: "other",
            resource: "other".into(),
        }
    }

    /// Turns to it, and gives it its value and files of its own.
    pub fn introduction(&self, context: &RuleContext) -> Experiment {
        let name = &self.parameter.name;
        let mut experiment = Experiment::default().step(Step::Resource(self.resource.clone()));
        for path in &context.first_life_cycle.paths {
            if path.name == *name && path.kind == PathKind::Dir {
                let expanded = |path: &str| quote(&context.agent.expand(path)).into_owned();
                experiment = experiment.shell(format!(
                    "cp -a {} {}",
                    expanded(&path.path),
                    expanded(&self.value)
                ));
            } else if path.name != *name && path.is_given && path.kind == PathKind::Absent {
                experiment = experiment.set(
                    &path.name,
                    format!("{}/second-{}", parent(&path.path), path.name),
                );
            }
        }
        experiment.set(name, &self.value)
    }

    /// Starts it, after its introduction. If that fails, our choice of parameters is to blame.
    pub fn start(context: &RuleContext, case: &mut Case) -> RuleResult<Call> {
        case.max_idle = Some(context.first_life_cycle.vain_start());
        let start = case.try_call(Op::Start)?;
        case.max_idle = None;
        match start {
            Some(start) if start.succeeded() && case.wait_for_state(State::Running)? => Ok(start),
            _ => NotPassed::inapplicable("ocfkit finds no parameters for a second resource"),
        }
    }

    /// The user's resource must lead its life beside the twin, and leave that running.
    pub fn expect_independence(&self, context: &RuleContext) -> RuleResult {
        let mut case = context.play(&self.introduction(context))?;
        Self::start(context, &mut case)?;

        let turn_to = |case: &mut Case, name: &str| case.take_steps(&[Step::Resource(name.into())]);
        turn_to(&mut case, context.agent.settings.instance())?;
        case.expect_report(Step::Probe, State::Stopped)?;
        case.expect_transition(Op::Start)?;
        case.expect_transition(Op::Stop)?;
        turn_to(&mut case, &self.resource)?;
        case.expect_report(Action::Monitor, State::Running)?;
        Ok(())
    }
}

fn distant_ipv6_address(address: Ipv6Addr) -> Ipv6Addr {
    let mut segments = address.segments();
    match segments {
        [.., 0] => segments[2] ^= 1,
        [.., 0x77] => segments[7] = 0x88,
        _ => segments[7] = 0x77,
    }
    segments.into()
}

/// Another host of the same network, or the next network.
fn distant_address(address: Ipv4Addr) -> Ipv4Addr {
    match address.octets() {
        [a, b, c, 0] => Ipv4Addr::new(a, b, c ^ 1, 0),
        [a, b, c, 77] => Ipv4Addr::new(a, b, c, 88),
        [a, b, c, _] => Ipv4Addr::new(a, b, c, 77),
    }
}
