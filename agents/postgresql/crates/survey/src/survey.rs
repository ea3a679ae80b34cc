//! What the agent's action `survey` is asked, and what it answers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::policy::Policy;

/// The agent's action that prints a [`Survey`].
pub const SURVEY_ACTION: &str = "survey";
/// It holds the [`SurveyRequest`].
pub const REQUEST_VARIABLE: &str = "OCFKIT_SURVEY";
/// How a node's status begins after a failed copy.
pub const RETRYING: &str = "about to try again: ";

/// Which servers to ask.
#[derive(Serialize, Deserialize)]
pub struct SurveyRequest {
    pub local_node: String,
    pub nodes: Vec<String>,
    /// The node whose databases are measured, which can take a while.
    pub size_of: Option<String>,
}

/// What the agent knows of the cluster, and what each server says of itself.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub policy: Policy,
    pub lacks_fencing: bool,
    pub keep_dir: PathBuf,
    pub last: Option<LastPromotion>,
    /// By node: the answer, or why there was none.
    pub servers: BTreeMap<String, Result<ServerReport, String>>,
}

impl Survey {
    /// The answer of a node's server, if it gave one.
    pub fn server(&self, node: &str) -> Option<&ServerReport> {
        self.servers.get(node)?.as_ref().ok()
    }
}

/// What the record in the CIB says of the last primary.
#[derive(Default, Serialize, Deserialize)]
pub struct LastPromotion {
    pub node: String,
    pub system: u64,
    pub is_async: bool,
    /// Whether it may have commits that no standby has.
    pub has_lapsed: bool,
    /// The standbys that may have acknowledged its commits.
    pub witnesses: Vec<String>,
    /// How many of the witnesses an election can do without.
    pub spare: usize,
    /// The timeline and position that it is known to have reached.
    pub reached: (u32, u64),
    /// Whether it wrote nothing beyond that.
    pub is_closed: bool,
}

/// What one server says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ServerReport {
    pub is_primary: bool,
    /// As `server_version_num`.
    pub version: u32,
    pub system: u64,
    pub timeline: u32,
    /// On a primary, both are how far its WAL is on disk.
    pub received: u64,
    pub replayed: u64,
    /// How many of the `acknowledgers` a commit waits for.
    pub required: usize,
    pub acknowledgers: Vec<String>,
    pub has_weak_commits: bool,
    /// The roles and databases that have weakened their own commits.
    pub opted_out: Vec<String>,
    pub senders: Vec<String>,
    pub pending_restart: Vec<String>,
    pub slots: Vec<LogicalSlot>,
    /// The physical slots of other tools that hold WAL, and that nothing reads.
    pub idle_slots: Vec<String>,
    pub size: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LogicalSlot {
    pub name: String,
    pub is_failover: bool,
    /// Whether it is a usable copy of the primary's.
    pub is_copy: bool,
}
