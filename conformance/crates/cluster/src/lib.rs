//! Real Corosync and Pacemaker nodes, each in a sandbox, joined by a bridge with no route out.
//!
//! A [`Cluster`] powers the nodes, cuts their network, runs [`Job`]s on them and reads the
//! [`ClusterStatus`]. Three helper programs run inside the nodes: [`agent_wrapper`] around each
//! resource agent, [`fence_agent`], and [`client`] for a user's write and read commands. They
//! report to the cluster's [`EventServer`], from which the caller takes [`NodeEvent`]s.

pub mod agent_wrapper;
pub mod client;
mod cluster;
mod events;
pub mod fence_agent;
mod job;
mod layout;
mod logs;
mod network;
mod node;
mod status;
mod template;

pub use client::DataClient;
pub use cluster::{CLIENT_NODE, Cluster, MAX_NODES};
pub use events::{
    AgentCall, CallResult, DataOperation, EventServer, FenceRequest, ForcedResult, NodeEvent,
};
pub use job::{Job, JobResult};
pub use layout::expand_placeholders;
pub use status::{ClusterStatus, NodeState};
pub use template::CLUSTER_NAME;
