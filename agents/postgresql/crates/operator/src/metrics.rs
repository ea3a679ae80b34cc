//! The status as Prometheus metrics.

use crate::cluster::Role;
use crate::status::{ClusterStatus, NodeStatus};

/// A gauge with a sample for each node.
struct NodeMetric {
    name: &'static str,
    help: &'static str,
    read: fn(&NodeStatus) -> Option<u64>,
}

const NODE_METRICS: [NodeMetric; 10] = [
    NodeMetric {
        name: "up",
        help: "Whether the node's server answers",
        read: |node| Some(node.version.is_some().into()),
    },
    NodeMetric {
        name: "primary",
        help: "Whether the node is the primary",
        read: |node| Some((node.role == Role::Primary).into()),
    },
    NodeMetric {
        name: "streaming",
        help: "Whether the node streams from the primary",
        read: |node| Some(node.streaming.into()),
    },
    NodeMetric {
        name: "synchronous",
        help: "Whether the node can acknowledge commits",
        read: |node| Some(node.synchronous.into()),
    },
    NodeMetric {
        name: "promotable",
        help: "Whether the node is a standby that could take over",
        read: |node| {
            Some((node.role == Role::Standby && node.not_promotable_because.is_none()).into())
        },
    },
    NodeMetric {
        name: "timeline",
        help: "The node's timeline",
        read: |node| node.timeline.map(u64::from),
    },
    NodeMetric {
        name: "receive_lag_bytes",
        help: "The primary's WAL that the node has yet to receive",
        read: |node| node.receive_lag_bytes,
    },
    NodeMetric {
        name: "replay_lag_bytes",
        help: "The primary's WAL that the node has yet to replay",
        read: |node| node.replay_lag_bytes,
    },
    NodeMetric {
        name: "copy_percent",
        help: "How far a copy or a rewind has got",
        read: |node| node.copy_percent.map(u64::from),
    },
    NodeMetric {
        name: "pending_restart",
        help: "How many settings wait for a restart",
        read: |node| Some(node.pending_restart.len() as u64),
    },
];

pub fn render(status: &ClusterStatus) -> String {
    let overall = [
        (
            "has_primary",
            "Whether there is a primary",
            status.primary.is_some().into(),
        ),
        (
            "no_loss",
            "Whether the no-loss guarantee holds",
            status.no_loss.into(),
        ),
        (
            "commits_wait",
            "Whether commits wait for lack of standbys",
            status.commits_wait.into(),
        ),
        (
            "managed",
            "Whether Pacemaker would act on a failure",
            status.managed.into(),
        ),
        (
            "warnings",
            "How many warnings the status has",
            status.warnings.len() as u64,
        ),
    ];
    let resource = label("resource", &status.resource);
    let mut text = String::new();
    for (name, help, value) in overall {
        text += &header(name, help);
        text += &sample(name, &[&resource], value);
    }
    for metric in NODE_METRICS {
        let name = format!("node_{}", metric.name);
        text += &header(&name, metric.help);
        for node in &status.nodes {
            if let Some(value) = (metric.read)(node) {
                text += &sample(&name, &[&resource, &label("node", &node.name)], value);
            }
        }
    }
    let name = "logical_slot_copies";
    text += &header(name, "On how many standbys the logical slot would survive");
    for slot in &status.logical_slots {
        let copies = slot.ready_on.len() as u64;
        text += &sample(name, &[&resource, &label("slot", &slot.name)], copies);
    }
    text
}

fn header(name: &str, help: &str) -> String {
    format!("# HELP ocfkit_pg_{name} {help}.\n# TYPE ocfkit_pg_{name} gauge\n")
}

fn sample(name: &str, labels: &[&str], value: u64) -> String {
    format!("ocfkit_pg_{name}{{{}}} {value}\n", labels.join(","))
}

fn label(name: &str, value: &str) -> String {
    format!(
        "{name}=\"{}\"",
        value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    )
}
