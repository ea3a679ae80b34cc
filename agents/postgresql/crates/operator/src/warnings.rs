//! What the operator should know besides the state of each node.

use ocfkit_pg_survey::{ServerReport, Survey};

use crate::cluster::Cluster;
use crate::status::{ClusterStatus, SlotStatus};

const FIRST_WITH_FAILOVER_SLOTS: u32 = 170_000;

pub fn collect(
    status: &ClusterStatus,
    cluster: &Cluster,
    primary: Option<&ServerReport>,
    survey: &Survey,
) -> Vec<String> {
    let policy = &survey.policy;
    let mut warnings = Vec::new();
    warnings.extend(policy.mistake.clone());
    warnings.extend(
        about_failover(status, cluster, survey)
            .into_iter()
            .map(String::from),
    );
    warnings.extend(policy.unknown_node_complaints(|name| cluster.node(name).is_ok()));
    for node in &cluster.nodes {
        if let Some(warning) = &node.warning {
            warnings.push(format!("{}: {warning}", node.name));
        }
    }
    let Some(primary) = primary else {
        return warnings;
    };
    if policy.is_sync {
        for who in &primary.opted_out {
            warnings.push(format!(
                "a failover can lose the commits of {who}, which sets synchronous_commit"
            ));
        }
    }
    for slot in &status.logical_slots {
        if let Some(cause) = why_slot_is_lost(slot, status, primary) {
            let name = &slot.name;
            warnings.push(format!(
                "a failover would lose the logical slot {name}: {cause}"
            ));
        }
    }
    for node in status.standbys() {
        if let Some(server) = survey.server(&node.name) {
            warnings.extend(about_standby(&node.name, server));
        }
    }
    warnings
}

fn about_failover(status: &ClusterStatus, cluster: &Cluster, survey: &Survey) -> Vec<&'static str> {
    let mut warnings = Vec::new();
    if !cluster.has_quorum {
        warnings.push("the cluster has no quorum");
    }
    if survey.lacks_fencing {
        warnings.push(survey.policy.no_fencing_warning());
    }
    if !cluster.is_managed {
        warnings.push("in maintenance mode or unmanaged, there is no failover");
    }
    if status.commits_wait {
        warnings.push("commits wait, since too few synchronous standbys stream");
    }
    let has_successor = status
        .standbys()
        .any(|node| node.not_promotable_because.is_none());
    if status.primary.is_some() && !has_successor {
        warnings.push("no standby could take over");
    }
    warnings
}

fn why_slot_is_lost(
    slot: &SlotStatus,
    status: &ClusterStatus,
    primary: &ServerReport,
) -> Option<String> {
    if primary.version < FIRST_WITH_FAILOVER_SLOTS {
        return Some("only PostgreSQL 17 and later can keep it".into());
    }
    if !slot.failover {
        return Some("it lacks the option failover".into());
    }
    let lacking: Vec<&str> = status
        .standbys()
        .filter(|node| node.streaming && !slot.ready_on.contains(&node.name))
        .map(|node| node.name.as_str())
        .collect();
    let lacking = lacking.join(", ");
    (!lacking.is_empty()).then(|| format!("it is not yet ready on {lacking}"))
}

fn about_standby(name: &str, server: &ServerReport) -> Vec<String> {
    let mut warnings = Vec::new();
    if server.is_primary {
        warnings.push(format!("{name} is writable behind Pacemaker's back"));
    }
    for slot in server.slots.iter().filter(|slot| !slot.is_failover) {
        warnings.push(format!(
            "the standby {name} holds WAL for its logical slot {}",
            slot.name
        ));
    }
    for slot in &server.idle_slots {
        warnings.push(format!("the standby {name} holds WAL for its slot {slot}"));
    }
    warnings
}
