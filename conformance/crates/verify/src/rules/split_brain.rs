//! What happens when the nodes lose each other, and all keep running.

use ocfkit_cib::{Cib, NoQuorumPolicy, Node, Requires, Resource, ResourceIndex, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::duration;
use ocfkit_source::document::Flaw;

use crate::context::Context;
use crate::fence_targets::can_target;

pub const QUORUM: RuleInfo = RuleInfo {
    name: "quorum-respected",
    level: Level::Should,
    summary: "a cluster of three or more nodes does not ignore quorum",
    source: "Pacemaker Explained, Cluster Options",
    explanation: "Old guides for two nodes set no-quorum-policy=ignore. With more nodes, it lets a node that is cut \
                  off fence the majority or, without fencing, start a second copy of every resource.",
};

pub const FENCING_ON: RuleInfo = RuleInfo {
    name: "fencing-on",
    level: Level::Should,
    summary: "fencing is on where the configuration relies on it",
    source: "Pacemaker's scheduler",
    explanation: "With fencing off, Pacemaker discards no-quorum-policy=suicide or fence, and requires=fencing or \
                  unfencing. Fence devices that are configured and never used are reported as advice: fencing is \
                  often turned off during set-up, and then forgotten.",
};

pub const RACE: RuleInfo = RuleInfo {
    name: "fence-race",
    level: Level::Advice,
    summary: "in a cluster of two nodes, one is fenced later than the other",
    source: "Pacemaker Explained, Fencing",
    explanation: "When two nodes lose each other, both keep quorum and each fences the other at once, so both can go \
                  down. pcmk_delay_base, pcmk_delay_max, the agent's delay or priority-fencing-delay prevents that. \
                  Waive this if a quorum device decides, which the CIB does not show.",
};

const TURN_FENCING_ON: &str = "the property stonith-enabled=true";

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    findings.extend(check_ignored_quorum(context));
    if context.has_fencing() {
        findings.extend(check_fence_race(context));
        return;
    }
    findings.extend(check_unused_devices(context));
    findings.extend(check_discarded_policy(context));
    for resource in &context.cib.resources {
        findings.extend(check_discarded_requires(context, resource));
    }
}

/// Remote nodes and guests have no vote.
fn voters(cib: &Cib) -> impl Iterator<Item = &Node> {
    cib.nodes.iter().filter(|node| node.is_cluster_node())
}

/// The property `no-quorum-policy`, if it is set to this policy.
fn quorum_policy_setting(cib: &Cib, wanted: NoQuorumPolicy) -> Option<&Setting> {
    let setting = cib.properties.get("no-quorum-policy")?;
    let policy = NoQuorumPolicy::parse(&setting.value.to_ascii_lowercase())?;
    (policy == wanted).then_some(setting)
}

fn check_ignored_quorum(context: &Context) -> Option<Finding> {
    let setting = quorum_policy_setting(context.cib, NoQuorumPolicy::Ignore)?;
    let node_count = voters(context.cib).count();
    if node_count < 3 {
        return None;
    }
    let consequence = if context.has_fencing() {
        "a node that is cut off fences the others, and takes their resources"
    } else {
        "a node that is cut off starts a second copy of the resources"
    };
    let message = format!("no-quorum-policy is ignore in a cluster of {node_count} nodes");
    let flaw = Flaw::at(&setting.span, message).with_name("cluster");
    let remedy = "no-quorum-policy=stop, freeze or demote";
    Some(context.fail_with_remedy(&QUORUM, flaw, consequence, remedy))
}

fn check_unused_devices(context: &Context) -> Option<Finding> {
    let (_, device) = context.cib.fence_devices().next()?;
    let message = format!(
        "fencing is off, so the fence device {} is never used",
        device.id
    );
    let mut finding = context.fail_with_remedy(
        &FENCING_ON,
        Flaw::at(&device.span, message).with_name("devices"),
        "the resources of a lost node start elsewhere while they may still run there",
        TURN_FENCING_ON,
    );
    finding.level = Level::Advice;
    Some(finding)
}

fn check_discarded_policy(context: &Context) -> Option<Finding> {
    let setting = quorum_policy_setting(context.cib, NoQuorumPolicy::Fence)?;
    let message = format!(
        "no-quorum-policy={} needs fencing, which is off",
        setting.value
    );
    let flaw = Flaw::at(&setting.span, message).with_name("no-quorum-policy");
    let consequence = "Pacemaker uses stop in its place";
    Some(context.fail_with_remedy(&FENCING_ON, flaw, consequence, TURN_FENCING_ON))
}

fn check_discarded_requires(context: &Context, resource: &Resource) -> Option<Finding> {
    let setting = resource.meta.get("requires")?;
    let requires = Requires::parse(&setting.value.to_ascii_lowercase())?;
    if !requires.waits_for_fencing() {
        return None;
    }
    let id = &resource.id;
    let message = format!("{id} requires {}, but fencing is off", setting.value);
    let flaw = Flaw::at(&setting.span, message)
        .with_name(id)
        .with_name("requires");
    let consequence = format!("{id} starts elsewhere without waiting for a lost node to be fenced");
    Some(context.fail_with_remedy(&FENCING_ON, flaw, consequence, TURN_FENCING_ON))
}

fn check_fence_race(context: &Context) -> Option<Finding> {
    let cib = context.cib;
    if !context.is_whole
        || voters(cib).count() != 2
        || cib.property("priority-fencing-delay").is_some_and(is_delay)
    {
        return None;
    }
    let is_race_settled = cib
        .fence_devices()
        .any(|(index, device)| has_delay(device) || cuts_off_storage(context, index, device));
    let can_be_fenced = |node: &Node| {
        cib.fence_devices()
            .any(|(_, device)| can_target(device, node))
    };
    if is_race_settled || !voters(cib).all(can_be_fenced) {
        return None;
    }
    let (_, device) = cib.fence_devices().next()?;
    let message = "the cluster has two nodes, and no fence device has a delay";
    Some(context.fail_with_remedy(
        &RACE,
        Flaw::at(&device.span, message).with_name("cluster"),
        "when the nodes lose each other, each can switch the other off",
        "pcmk_delay_max on the devices, or pcmk_delay_base for one node",
    ))
}

/// Whatever is no plain time, such as a delay for each node, is taken for a delay.
fn is_delay(value: &str) -> bool {
    !value.is_empty() && duration::parse(value).is_none_or(|time| !time.is_zero())
}

fn has_delay(device: &Resource) -> bool {
    device
        .parameters
        .iter()
        .any(|(name, setting)| name.contains("delay") && is_delay(&setting.value))
}

/// A device that cuts a node off from storage lets only one of two nodes win.
fn cuts_off_storage(context: &Context, index: ResourceIndex, device: &Resource) -> bool {
    let unfences_by_itself = context.metadata(device).is_some_and(|metadata| {
        let mut actions = metadata.actions.iter();
        actions.any(|action| action.element.get("automatic") == Some("1"))
    });
    unfences_by_itself
        || context.cib.meta(index, "provides").is_some()
        || device.parameters.contains_key("provides")
}
