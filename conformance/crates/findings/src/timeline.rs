//! What happened in a cluster.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One thing that happened in a cluster.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TimelineEvent {
    /// Since the cluster was switched on.
    pub seconds: f64,
    /// Empty for what concerns the whole cluster.
    pub node: String,
    /// `step`, `call`, `score`, `membership`, `fencing` or `data`.
    pub kind: String,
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
