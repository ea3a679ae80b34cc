//! What an action answers to the cluster.

use crate::{Reach, State};

/// The exit codes of OCF that the SDK uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OcfCode {
    Success = 0,
    Failed = 1,
    Unimplemented = 3,
    NotInstalled = 5,
    NotConfigured = 6,
    NotRunning = 7,
    Promoted = 8,
    FailedPromoted = 9,
    Degraded = 190,
    DegradedPromoted = 191,
}

impl OcfCode {
    pub fn from_state(state: &State) -> Self {
        match state {
            State::Stopped => Self::NotRunning,
            State::Running => Self::Success,
            State::Promoted => Self::Promoted,
            State::Degraded(_) => Self::Degraded,
            State::DegradedPromoted(_) => Self::DegradedPromoted,
            State::Failed(_) => Self::Failed,
            State::FailedPromoted(_) => Self::FailedPromoted,
        }
    }

    pub fn from_reach(reach: Reach) -> Self {
        match reach {
            Reach::Attempt => Self::Failed,
            Reach::Host => Self::NotInstalled,
            Reach::Everywhere => Self::NotConfigured,
        }
    }
}

pub struct Reply {
    pub code: OcfCode,
    /// The exit reason.
    pub reason: Option<String>,
    /// What goes to standard output.
    pub output: String,
}

impl Reply {
    pub fn new(code: OcfCode, reason: Option<&str>) -> Self {
        Self {
            code,
            reason: reason.map(String::from),
            output: String::new(),
        }
    }

    pub fn success() -> Self {
        Self::new(OcfCode::Success, None)
    }

    pub fn with_output(self, output: String) -> Self {
        Self { output, ..self }
    }

    pub fn is_success(&self) -> bool {
        self.code == OcfCode::Success
    }
}
