//! How the repair worker is doing, and how it tells the agent.

use std::io::{self, Write};

use ocf_sdk::Error;
use ocfkit_pg_core::decide::repair::classify_failure;
use ocfkit_pg_core::model::{FailureKind, RepairState};

use crate::gather::log;
use crate::gather::notes::WorkerMessage;
use crate::versioned;

pub struct RepairFailure {
    pub kind: FailureKind,
    pub reason: String,
}

impl RepairFailure {
    pub fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self {
            kind,
            reason: reason.into(),
        }
    }
}

impl<E: Into<Error>> From<E> for RepairFailure {
    fn from(error: E) -> Self {
        Self::new(FailureKind::Unclear, error.into().to_string())
    }
}

pub type RepairResult<T = ()> = std::result::Result<T, RepairFailure>;

/// How a program has ended.
pub struct ProgramOutput {
    pub success: bool,
    pub stderr: String,
}

impl ProgramOutput {
    /// What the program wrote to standard error, or the failure that this describes.
    pub fn checked(self) -> RepairResult<String> {
        if self.success {
            return Ok(self.stderr);
        }
        Err(RepairFailure::new(
            classify_failure(&self.stderr),
            self.reason(),
        ))
    }

    fn reason(&self) -> String {
        let error = self
            .stderr
            .lines()
            .find_map(|line| line.split_once("error: ").or(line.split_once("fatal: ")));
        if let Some((_, reason)) = error {
            return reason.into();
        }
        let last_line = self.stderr.lines().last().unwrap_or("it left no message");
        log::cause(&self.stderr).unwrap_or_else(|| last_line.into())
    }
}

pub fn report_state(state: RepairState) {
    if let Ok(line) = versioned::encode(&WorkerMessage { state }) {
        let _ = io::stdout().write_all(line.as_bytes());
    }
}

pub fn report_progress(text: &str) {
    report_state(RepairState::Running(text.into()));
}
