//! Whether each node has a fence device.

use ocfkit_cib::{Cib, Node, NodeKind, Resource, ResourceIndex};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::text::list;

use crate::context::Context;
use crate::fence_targets::{can_target, listed_hosts};

pub const COVERED: RuleInfo = RuleInfo {
    name: "nodes-fenceable",
    level: Level::Should,
    summary: "some fence device can target each node",
    source: "Pacemaker Explained, Fencing",
    explanation: "The resources of a node that cannot be fenced stay stopped when it dies. This is reported as should \
                  if a host list also names something that is no node, and otherwise as advice, since the file may \
                  hold only some of the devices. With no device at all, or with a watchdog, it is skipped.",
};

pub fn check(context: &Context, devices: &[ResourceIndex], findings: &mut Vec<Finding>) {
    let cib = context.cib;
    if !context.has_fencing() {
        findings.push(COVERED.skip("fencing is off"));
    } else if context.has_watchdog() {
        findings.push(COVERED.skip("a watchdog fences"));
    } else if devices.is_empty() || cib.nodes.is_empty() {
        findings.push(COVERED.skip("the configuration lists no fence devices, or no nodes"));
    } else {
        let devices: Vec<&Resource> = devices
            .iter()
            .map(|&device| &cib.resources[device])
            .collect();
        findings.extend(check_nodes(context, &devices));
    }
}

fn check_nodes(context: &Context, devices: &[&Resource]) -> Option<Finding> {
    let cib = context.cib;
    let uncovered: Vec<&str> = cib
        .nodes
        .iter()
        .filter(|node| needs_device(cib, node))
        .filter(|node| !devices.iter().any(|device| can_target(device, node)))
        .map(|node| node.name.as_str())
        .collect();
    if uncovered.is_empty() {
        return None;
    }
    let message = format!("no fence device can target {}", list(&uncovered));
    let (level, flaw) = match find_unknown_host(cib, devices) {
        Some((device, host)) => {
            let message = format!(
                "{message}, and {} lists {host}, which is no node",
                device.id
            );
            (Level::Should, device.flaw(message))
        }
        None => (Level::Advice, devices[0].flaw(message)),
    };
    let finding = context.fail(&COVERED, flaw.with_name(uncovered.join("+")));
    Some(Finding { level, ..finding })
}

/// A guest node is fenced by stopping its resource.
fn needs_device(cib: &Cib, node: &Node) -> bool {
    node.kind() != NodeKind::Guest && !cib.is_bundle_node(&node.name)
}

/// The first device that lists a host which is no node, with that host.
fn find_unknown_host<'a>(cib: &Cib, devices: &[&'a Resource]) -> Option<(&'a Resource, &'a str)> {
    devices.iter().find_map(|&device| {
        let host = listed_hosts(device).find(|host| cib.find_node(host).is_none())?;
        Some((device, host))
    })
}
