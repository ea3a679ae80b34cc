//! Fence devices that are configured, and cannot do their job.

use std::collections::BTreeSet;

use ocfkit_cib::Resource;
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;

use crate::fencing::{can_target, listed_hosts};
use crate::input::Input;
use crate::placement::is_enabled;
use crate::scores::Scores;

pub const USABLE: RuleInfo = RuleInfo {
    name: "fence-device-usable",
    level: Level::Should,
    summary: "each fence device can be used when its target is lost",
    source: "Pacemaker Explained, Fencing",
    explanation: "No node uses a device that is disabled, or that it is banned from running. So a device that only its \
                  own target may run fails just when it is needed. A device with pcmk_host_check=static-list and no \
                  list targets nothing, and a fencing level fails if it names a resource that is no device. A disabled \
                  device is reported only if a node has no other.",
};

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    if !input.has_fencing() {
        return;
    }
    let scores = Scores::of(input.cib);
    let unserved = nodes_without_enabled_device(input);
    for (index, device) in input.cib.fence_devices() {
        if is_enabled(input.cib, index) {
            results.extend(without_list(input, device));
            results.extend(only_on_target(input, &scores, index));
        } else {
            results.extend(disabled(input, index, &unserved));
        }
    }
    results.extend(levels_with_other_resources(input));
}

fn nodes_without_enabled_device(input: &Input) -> Vec<usize> {
    let cib = input.cib;
    if input.has_watchdog() {
        return Vec::new();
    }
    let enabled: Vec<usize> = cib
        .fence_devices()
        .map(|(index, _)| index)
        .filter(|&it| is_enabled(cib, it))
        .collect();
    let is_served = |node: usize| enabled.iter().any(|&device| can_target(cib, device, node));
    (0..cib.nodes.len())
        .filter(|&node| cib.nodes[node].is_cluster_node() && !is_served(node))
        .collect()
}

fn disabled(input: &Input, index: usize, unserved: &[usize]) -> Option<Finding> {
    let cib = input.cib;
    let device = &input.cib.resources[index];
    let target = unserved
        .iter()
        .find(|&&node| can_target(cib, index, node))?;
    let target = &cib.nodes[*target].name;
    Some(
        input.mistake(
            &USABLE,
            device
                .flaw(format!(
                    "{} is disabled, and no other device can fence {target}",
                    device.id
                ))
                .about("disabled"),
            format!("when {target} is lost, its resources are not recovered"),
            format!("target-role=Started on {}", device.id),
        ),
    )
}

fn without_list(input: &Input, device: &Resource) -> Option<Finding> {
    let check = device.parameters.get("pcmk_host_check")?;
    if !check.value.eq_ignore_ascii_case("static-list") || listed_hosts(device).next().is_some() {
        return None;
    }
    let message = format!(
        "{} has pcmk_host_check=static-list, but lists no node",
        device.id
    );
    let flaw = Flaw::at(&check.span, message)
        .about(&device.id)
        .about("pcmk_host_check");
    Some(input.mistake(
        &USABLE,
        flaw,
        "the device is never chosen to fence a node",
        "pcmk_host_list or pcmk_host_map",
    ))
}

fn only_on_target(input: &Input, scores: &Scores, index: usize) -> Option<Finding> {
    let cib = input.cib;
    let device = &input.cib.resources[index];
    let mut runners = scores.allowed(index);
    runners.retain(|&node| cib.nodes[node].is_cluster_node());
    let [runner] = runners[..] else { return None };
    let name = &cib.nodes[runner].name;
    let targets: Vec<&str> = listed_hosts(device).collect();
    let is_sole_target = !targets.is_empty()
        && targets
            .iter()
            .all(|target| target.eq_ignore_ascii_case(name));
    if !is_sole_target || cib.nodes.len() < 2 || cib.placed_at_run_time.contains(&cib.top(index)) {
        return None;
    }
    Some(
        input.mistake(
            &USABLE,
            device
                .flaw(format!(
                    "{} fences {name}, and may run only there",
                    device.id
                ))
                .about("location"),
            format!("when {name} is lost, no other node can use the device"),
            format!(
                "a location that keeps {} away from {name}, and allows the other nodes",
                device.id
            ),
        ),
    )
}

fn levels_with_other_resources(input: &Input) -> Vec<Finding> {
    let cib = input.cib;
    let named: BTreeSet<usize> = cib
        .levels
        .iter()
        .flat_map(|level| level.devices.iter().copied())
        .collect();
    let is_device = |index: &usize| {
        cib.members(*index)
            .iter()
            .any(|&member| cib.resources[member].is_fence_device())
    };
    let report = |index: usize| {
        let resource = &cib.resources[index];
        let flaw = resource.flaw(format!(
            "a fencing level names {}, which is no fence device",
            resource.id
        ));
        input.mistake(
            &USABLE,
            flaw.about("level"),
            "that level always fails",
            "a resource of the class stonith",
        )
    };
    named
        .into_iter()
        .filter(|index| !is_device(index))
        .map(report)
        .collect()
}
