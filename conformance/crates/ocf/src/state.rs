//! The states of a resource.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Code;

/// The state of a resource on one node.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Stopped,
    /// Started, and in a promotable clone unpromoted.
    Running,
    Promoted,
    /// The service died or hung while running.
    Failed,
    FailedPromoted,
}

impl State {
    /// The state that a monitor's code reports, if it is a healthy one.
    pub fn reported_by(code: Code) -> Option<Self> {
        match code {
            Code::NOT_RUNNING => Some(Self::Stopped),
            Code::SUCCESS | Code::DEGRADED => Some(Self::Running),
            Code::PROMOTED | Code::DEGRADED_PROMOTED => Some(Self::Promoted),
            _ => None,
        }
    }

    /// The code with which monitor reports this state.
    pub fn code(self) -> Code {
        match self {
            Self::Stopped => Code::NOT_RUNNING,
            Self::Running => Code::SUCCESS,
            Self::Promoted => Code::PROMOTED,
            Self::Failed => Code::GENERIC,
            Self::FailedPromoted => Code::FAILED_PROMOTED,
        }
    }

    pub fn is_promoted(self) -> bool {
        matches!(self, Self::Promoted | Self::FailedPromoted)
    }

    pub fn is_failed(self) -> bool {
        matches!(self, Self::Failed | Self::FailedPromoted)
    }

    /// What this state becomes when the service dies.
    pub fn failed(self) -> Self {
        if self.is_promoted() {
            Self::FailedPromoted
        } else {
            Self::Failed
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Stopped => "stopped",
            Self::Running => "running",
            Self::Promoted => "promoted",
            Self::Failed => "failed",
            Self::FailedPromoted => "failed-promoted",
        })
    }
}
