//! The outcome of `ocfkit-pg status`. The names of the fields are the keys of the JSON.

use serde::Serialize;

use crate::cluster::Role;

#[derive(Serialize)]
pub struct ClusterStatus {
    pub schema: u32,
    pub resource: String,
    pub primary: Option<String>,
    pub managed: bool,
    pub replication: &'static str,
    pub no_loss: bool,
    /// Why that is so.
    pub guarantee: String,
    pub commits_wait: bool,
    pub nodes: Vec<NodeStatus>,
    pub logical_slots: Vec<SlotStatus>,
    pub warnings: Vec<String>,
}

impl ClusterStatus {
    /// Every node but the primary.
    pub fn standbys(&self) -> impl Iterator<Item = &NodeStatus> {
        self.nodes.iter().filter(|node| node.role != Role::Primary)
    }
}

#[derive(Serialize)]
pub struct NodeStatus {
    pub name: String,
    pub role: Role,
    pub version: Option<String>,
    pub timeline: Option<u32>,
    pub streaming: bool,
    /// What it has yet to receive, and to replay.
    pub receive_lag_bytes: Option<u64>,
    pub replay_lag_bytes: Option<u64>,
    pub synchronous: bool,
    pub score: Option<i64>,
    pub not_promotable_because: Option<String>,
    pub copy_percent: Option<u8>,
    pub pending_restart: Vec<String>,
    pub note: Option<String>,
}

/// A logical slot of the primary.
#[derive(Serialize)]
pub struct SlotStatus {
    pub name: String,
    pub failover: bool,
    /// The standbys on which it would survive.
    pub ready_on: Vec<String>,
}
