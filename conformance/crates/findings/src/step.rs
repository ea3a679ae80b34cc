//! The steps that a finding gives as its evidence.

use ocfkit_ocf::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A call of the agent, or something that was done to it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReportedStep {
    pub action: String,
    /// The state before a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i32>,
    /// How a call ended, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub result: String,
    #[serde(default)]
    pub milliseconds: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_reason: Option<String>,
    /// The end of what it wrote to its output and the logs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The line of a script that its result came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}
