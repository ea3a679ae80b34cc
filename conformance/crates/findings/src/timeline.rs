//! What happened in a cluster.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an event in a cluster is about.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Step,
    Call,
    Score,
    Membership,
    Fencing,
    Data,
}

/// One thing that happened in a cluster.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TimelineEvent {
    /// Since the cluster was switched on.
    pub seconds: f64,
    /// Empty for what concerns the whole cluster.
    pub node: String,
    pub kind: EventKind,
    pub text: String,
    /// Whether it is a failure.
    #[serde(rename = "bad")]
    pub is_failure: bool,
}

impl fmt::Display for TimelineEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:6.1}s {:<4} {}", self.seconds, self.node, self.text)
    }
}
