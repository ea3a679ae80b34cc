//! The table of what each action gave in each state.

use ocfkit_ocf::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Level;

/// What one action gave in one state.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MatrixCell {
    pub action: String,
    pub state: State,
    /// Each distinct result: an exit code, `timeout` or `killed`.
    pub results: Vec<String>,
    /// The level of the finding that this cell caused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Level>,
    /// Where each result came from, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
}

impl MatrixCell {
    pub fn is_at(&self, action: &str, state: State) -> bool {
        self.action == action && self.state == state
    }
}
