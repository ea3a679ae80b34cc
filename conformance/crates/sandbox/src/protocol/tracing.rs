//! What the tracer can be asked to do, and what it reports.

use std::time::Duration;

use ocfkit_source::text::matches_wildcard;
use serde::{Deserialize, Serialize};

/// Which system calls are watched in a sandbox.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Tracing {
    #[default]
    Off,
    Commands,
    /// Commands and sleeps.
    CommandsAndPauses,
    /// Commands with the path of each program, the files that are read, and idle time.
    Usage,
    /// The same without idle time, and with the files that are only looked for.
    Lookups,
}

/// The calls of a command that have these among their arguments, in this order. `*` stands for any
/// text.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallPattern {
    pub name: String,
    pub args: Vec<String>,
}

impl CallPattern {
    pub fn matches(&self, name: &str, args: &[String]) -> bool {
        let mut remaining = args.iter();
        let is_found_next = |pattern: &String| remaining.any(|arg| matches_wildcard(pattern, arg));
        self.name == name && self.args.iter().all(is_found_next)
    }
}

/// The calls that only a mock's stub may get, and no real program.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ForbiddenCalls {
    pub calls: Vec<CallPattern>,
    /// The text with which the file of each stub begins.
    pub stub_prefix: String,
}

/// Holds a program at one point for a while, then kills its group.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Interrupt {
    pub at: InterruptPoint,
    pub hold: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum InterruptPoint {
    /// The first time that anything in the group sleeps.
    FirstPause,
    /// Just before the group runs its nth command, counted from 1.
    Command(usize),
}

/// How long a program slept after the last event that it could have been waiting for. The pauses
/// between its packets do not count.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct IdleTime {
    /// In one piece, with every other process asleep too.
    pub longest: Duration,
    /// In all, since the last of the other processes ended.
    pub total: Duration,
}

/// A program that was run, or that something tried to run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub program: String,
    pub args: Vec<String>,
}
