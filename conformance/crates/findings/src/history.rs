//! What became of the writes of a client in a cluster.
//!
//! Times are seconds since the cluster was switched on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A client's writes to a cluster, and the roles that the nodes had meanwhile.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct History {
    pub stories: Vec<StoryWrites>,
    pub roles: Vec<RolePeriod>,
    pub writes: Vec<WriteBatch>,
}

/// The writes during one story.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct StoryWrites {
    /// The story's rule.
    pub name: String,
    pub from: f64,
    pub to: f64,
    pub acknowledged: usize,
    /// How many acknowledged writes were found missing during it.
    /// It is absent if the story ended before that was checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<usize>,
    /// The longest time without an acknowledged write.
    pub outage: f64,
}

/// The role of an instance. `promoted` lasts from the beginning of promote to the end of demote.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InstanceRole {
    Running,
    Promoted,
}

impl InstanceRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Promoted => "promoted",
        }
    }
}

/// A time for which a node's instance had a role.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RolePeriod {
    pub node: String,
    pub role: InstanceRole,
    pub from: f64,
    pub to: f64,
}

/// Writes that one node acknowledged in a row, with the same outcome.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WriteBatch {
    pub node: String,
    #[serde(rename = "fate")]
    pub outcome: WriteOutcome,
    pub from: f64,
    pub to: f64,
    pub count: usize,
    /// Their lowest and highest value.
    pub values: [u32; 2],
}

/// What became of an acknowledged write.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WriteOutcome {
    /// It was not found missing.
    Acknowledged,
    Lost,
    /// The instance was not promoted.
    Stray,
}
