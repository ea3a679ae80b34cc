//! What happens when the nodes lose each other, and all keep running.

use ocfkit_cib::{Cib, Resource};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::duration;
use ocfkit_source::document::Flaw;

use crate::fencing::can_target;
use crate::input::Input;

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

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    results.extend(ignored_quorum(input));
    if input.has_fencing() {
        results.extend(race(input));
    } else {
        results.extend(unused_devices(input));
        results.extend(discarded_policy(input));
        results.extend(discarded_requirements(input));
    }
}

/// Remote nodes and guests have no vote.
fn voters(cib: &Cib) -> usize {
    cib.nodes
        .iter()
        .filter(|node| node.is_cluster_node())
        .count()
}

fn ignored_quorum(input: &Input) -> Option<Finding> {
    let setting = input.cib.properties.get("no-quorum-policy")?;
    let nodes = voters(input.cib);
    if nodes < 3 || !setting.value.eq_ignore_ascii_case("ignore") {
        return None;
    }
    let consequence = match input.has_fencing() {
        true => "a node that is cut off fences the others, and takes their resources",
        false => "a node that is cut off starts a second copy of the resources",
    };
    let message = format!("no-quorum-policy is ignore in a cluster of {nodes} nodes");
    let flaw = Flaw::at(&setting.span, message).about("cluster");
    Some(input.mistake(
        &QUORUM,
        flaw,
        consequence,
        "no-quorum-policy=stop, freeze or demote",
    ))
}

fn unused_devices(input: &Input) -> Option<Finding> {
    let (_, device) = input.cib.fence_devices().next()?;
    let message = format!(
        "fencing is off, so the fence device {} is never used",
        device.id
    );
    let finding = input.mistake(
        &FENCING_ON,
        Flaw::at(&device.span, message).about("devices"),
        "the resources of a lost node start elsewhere while they may still run there",
        "the property stonith-enabled=true",
    );
    Some(Finding {
        level: Level::Advice,
        ..finding
    })
}

fn discarded_policy(input: &Input) -> Option<Finding> {
    let setting = input.cib.properties.get("no-quorum-policy")?;
    if !matches!(
        setting.value.to_ascii_lowercase().as_str(),
        "suicide" | "fence"
    ) {
        return None;
    }
    let message = format!(
        "no-quorum-policy={} needs fencing, which is off",
        setting.value
    );
    let flaw = Flaw::at(&setting.span, message).about("no-quorum-policy");
    Some(input.mistake(
        &FENCING_ON,
        flaw,
        "Pacemaker uses stop in its place",
        "the property stonith-enabled=true",
    ))
}

fn discarded_requirements(input: &Input) -> Vec<Finding> {
    let discarded = |resource: &Resource| {
        let setting = resource.meta.get("requires")?;
        if !matches!(
            setting.value.to_ascii_lowercase().as_str(),
            "fencing" | "unfencing"
        ) {
            return None;
        }
        let message = format!(
            "{} requires {}, but fencing is off",
            resource.id, setting.value
        );
        Some(
            input.mistake(
                &FENCING_ON,
                Flaw::at(&setting.span, message)
                    .about(&resource.id)
                    .about("requires"),
                format!(
                    "{} starts elsewhere without waiting for a lost node to be fenced",
                    resource.id
                ),
                "the property stonith-enabled=true",
            ),
        )
    };
    input.cib.resources.iter().filter_map(discarded).collect()
}

/// Whatever is no plain time, such as a delay for each node, is taken for a delay.
fn is_delay(value: &str) -> bool {
    !value.is_empty() && duration::parse(value).is_none_or(|time| !time.is_zero())
}

/// A device that cuts a node off from storage lets only one of two rivals win.
fn cuts_off_storage(input: &Input, index: usize, device: &Resource) -> bool {
    let unfences_by_itself = input.metadata(device).is_some_and(|metadata| {
        let mut actions = metadata.actions.iter();
        actions.any(|action| action.element.get("automatic") == Some("1"))
    });
    unfences_by_itself
        || input.cib.meta(index, "provides").is_some()
        || device.parameters.contains_key("provides")
}

fn race(input: &Input) -> Option<Finding> {
    let cib = input.cib;
    if !input.is_whole
        || voters(cib) != 2
        || cib.property("priority-fencing-delay").is_some_and(is_delay)
    {
        return None;
    }
    let settles_race = |(index, device): (usize, &Resource)| {
        let mut delays = device
            .parameters
            .iter()
            .filter(|(name, _)| name.contains("delay"));
        delays.any(|(_, setting)| is_delay(&setting.value))
            || cuts_off_storage(input, index, device)
    };
    let can_be_fenced = |node: usize| {
        cib.fence_devices()
            .any(|(device, _)| can_target(cib, device, node))
    };
    let mut rivals = (0..cib.nodes.len()).filter(|&node| cib.nodes[node].is_cluster_node());
    if cib.fence_devices().any(settles_race) || !rivals.all(can_be_fenced) {
        return None;
    }
    let (_, device) = cib.fence_devices().next()?;
    Some(
        input.mistake(
            &RACE,
            Flaw::at(
                &device.span,
                "the cluster has two nodes, and no fence device has a delay",
            )
            .about("cluster"),
            "when the nodes lose each other, each can switch the other off",
            "pcmk_delay_max on the devices, or pcmk_delay_base for one node",
        ),
    )
}
