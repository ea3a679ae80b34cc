//! A process in a sandbox.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Two values are equal if they are of the same process, whatever it was doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    /// Clock ticks since boot; with the pid, it identifies the process.
    pub started: u64,
    pub parent: i32,
    pub command: String,
    /// Whether it was running or waiting for a disk, rather than asleep.
    pub busy: bool,
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        self.pid == other.pid && self.started == other.started
    }
}

/// How a wait for processes to end has gone.
#[derive(Serialize, Deserialize)]
pub struct ExitWait {
    pub survivors: Vec<Process>,
    /// By how much the fast clock was put forward meanwhile.
    pub skipped_time: Duration,
    /// If not, no process has noticed that.
    pub has_hurried_a_timer: bool,
}
