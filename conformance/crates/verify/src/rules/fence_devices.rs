//! Fence devices that are configured, and cannot do their job.

use std::collections::BTreeSet;

use ocfkit_cib::{Node, Resource, ResourceIndex};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;

use crate::context::Context;
use crate::fence_targets::{can_target, listed_hosts};
use crate::location_scores::LocationScores;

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

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    if !context.has_fencing() {
        return;
    }
    let cib = context.cib;
    let scores = LocationScores::new(cib);
    let unfenceable = nodes_without_enabled_device(context);
    for (index, device) in cib.fence_devices() {
        if cib.is_enabled(index) {
            findings.extend(check_static_list(context, device));
            findings.extend(check_location(context, &scores, index));
        } else {
            findings.extend(check_disabled(context, device, &unfenceable));
        }
    }
    check_levels(context, findings);
}

fn nodes_without_enabled_device<'a>(context: &Context<'a>) -> Vec<&'a Node> {
    let cib = context.cib;
    if context.has_watchdog() {
        return Vec::new();
    }
    let enabled: Vec<&Resource> = cib
        .fence_devices()
        .filter(|&(index, _)| cib.is_enabled(index))
        .map(|(_, device)| device)
        .collect();
    let has_device = |node: &Node| enabled.iter().any(|device| can_target(device, node));
    cib.nodes
        .iter()
        .filter(|node| node.is_cluster_node() && !has_device(node))
        .collect()
}

fn check_disabled(context: &Context, device: &Resource, unfenceable: &[&Node]) -> Option<Finding> {
    let id = &device.id;
    let target = &unfenceable
        .iter()
        .find(|node| can_target(device, node))?
        .name;
    let message = format!("{id} is disabled, and no other device can fence {target}");
    Some(context.fail_with_remedy(
        &USABLE,
        device.flaw(message).with_name("disabled"),
        format!("when {target} is lost, its resources are not recovered"),
        format!("target-role=Started on {id}"),
    ))
}

fn check_static_list(context: &Context, device: &Resource) -> Option<Finding> {
    let host_check = device.parameters.get("pcmk_host_check")?;
    if !host_check.value.eq_ignore_ascii_case("static-list")
        || listed_hosts(device).next().is_some()
    {
        return None;
    }
    let id = &device.id;
    let message = format!("{id} has pcmk_host_check=static-list, but lists no node");
    Some(
        context.fail_with_remedy(
            &USABLE,
            Flaw::at(&host_check.span, message)
                .with_name(id)
                .with_name("pcmk_host_check"),
            "the device is never chosen to fence a node",
            "pcmk_host_list or pcmk_host_map",
        ),
    )
}

/// Finds a device that may run only on the one node that it fences.
fn check_location(
    context: &Context,
    scores: &LocationScores,
    index: ResourceIndex,
) -> Option<Finding> {
    let cib = context.cib;
    let device = &cib.resources[index];
    let mut allowed = scores.allowed_nodes(index);
    allowed.retain(|&node| cib.nodes[node].is_cluster_node());
    let [only_node] = allowed[..] else {
        return None;
    };
    let name = &cib.nodes[only_node].name;
    let targets: Vec<&str> = listed_hosts(device).collect();
    let is_sole_target = !targets.is_empty()
        && targets
            .iter()
            .all(|target| target.eq_ignore_ascii_case(name));
    if !is_sole_target
        || cib.nodes.len() < 2
        || cib.placed_at_run_time.contains(&cib.top_level(index))
    {
        return None;
    }
    let id = &device.id;
    let message = format!("{id} fences {name}, and may run only there");
    Some(context.fail_with_remedy(
        &USABLE,
        device.flaw(message).with_name("location"),
        format!("when {name} is lost, no other node can use the device"),
        format!("a location that keeps {id} away from {name}, and allows the other nodes"),
    ))
}

fn check_levels(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let named: BTreeSet<&ResourceIndex> = cib
        .fencing_levels
        .iter()
        .flat_map(|level| &level.devices)
        .collect();
    for &index in named {
        let members = cib.primitives_in(index);
        if members
            .iter()
            .any(|&member| cib.resources[member].is_fence_device())
        {
            continue;
        }
        let resource = &cib.resources[index];
        let message = format!(
            "a fencing level names {}, which is no fence device",
            resource.id
        );
        findings.push(context.fail_with_remedy(
            &USABLE,
            resource.flaw(message).with_name("level"),
            "that level always fails",
            "a resource of the class stonith",
        ));
    }
}
