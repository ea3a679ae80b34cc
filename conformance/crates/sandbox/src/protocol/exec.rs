//! A program to run in a sandbox, and what came of it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::process::Process;
use super::tracing::{IdleTime, Interrupt, Invocation};
use crate::users::UserIds;

/// A program to run, in a process group of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exec {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub user: Option<UserIds>,
    pub umask: u32,
    pub timeout: Duration,
    pub idle_limit: Option<IdleLimit>,
    /// Bytes kept from each end of each stream.
    pub keep_bytes: usize,
    /// Keeps reading pipes that a child inherited, instead of closing them under it.
    pub keep_pipes_open: bool,
    pub interrupt: Option<Interrupt>,
}

impl Exec {
    /// The search path that systemd gives a service, and so Pacemaker its agents.
    pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    /// The variable that marks a program as ocfkit's and not the agent's: it is not traced, mocked
    /// or made to fail.
    pub const INTERNAL_VARIABLE: &str = "OCFKIT_OURS";

    pub fn new(program: impl Into<PathBuf>, args: &[&str], timeout: Duration) -> Self {
        Self {
            program: program.into(),
            args: args.iter().map(|&arg| arg.into()).collect(),
            env: [("PATH".into(), Self::PATH.into())].into(),
            cwd: "/".into(),
            user: None,
            umask: 0o022,
            timeout,
            idle_limit: None,
            keep_bytes: 16 << 10,
            keep_pipes_open: true,
            interrupt: None,
        }
    }

    /// Marks the program as ocfkit's and not the agent's.
    pub fn internal(mut self) -> Self {
        self.env.insert(Self::INTERNAL_VARIABLE.into(), "1".into());
        self
    }
}

/// A program is given up before its timeout, once nothing in the sandbox has had work for this long.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum IdleLimit {
    InAll(Duration),
    /// By how much the wait in real time may exceed the time that was skipped.
    BeyondSkipped(Duration),
}

impl IdleLimit {
    pub fn length(self) -> Duration {
        match self {
            Self::InAll(length) | Self::BeyondSkipped(length) => length,
        }
    }
}

/// How a program ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Termination {
    Exited(i32),
    Signalled(i32),
    #[default]
    TimedOut,
    /// Killed for writing without end.
    Flooded,
    /// Killed as its [`Interrupt`] asked.
    Interrupted,
    NotStarted(String),
}

/// A command line that the tracer saw, and how often it was run.
#[derive(Clone, Serialize, Deserialize)]
pub struct TracedCommand {
    pub words: Vec<String>,
    pub times: usize,
}

/// What came of an [`Exec`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExecResult {
    pub pid: i32,
    pub termination: Termination,
    /// Whether it timed out after waiting for a processor for half its time, and may have needed no
    /// more than that.
    pub starved: bool,
    /// With any time that was skipped.
    pub elapsed: Duration,
    /// For about how much of that time nothing in the sandbox had work to do.
    pub waited: Duration,
    /// Whether it timed out early, by its [`IdleLimit`].
    pub was_given_up: bool,
    /// Since when the clocks of the sandbox's programs have been ahead of the times of its files.
    pub clock_is_ahead_since: Option<SystemTime>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub syslog: String,
    /// Whether the middle of a stream was dropped.
    pub truncated: bool,
    /// Processes that still held the output pipes after the program exited.
    pub pipe_holders: Vec<Process>,
    /// Distinct command lines run since the previous result.
    pub commands: Vec<TracedCommand>,
    /// How many commands the program's own group ran.
    pub command_count: usize,
    /// The pids that have been given out since the sandbox booted.
    pub pids: Range<u32>,
    /// The programs that it was kept from running.
    pub refused_programs: Vec<String>,
    /// What was run or tried, in the order of the forks. This and the fields below need the fullest
    /// [`Tracing`](super::Tracing).
    pub invocations: Vec<Invocation>,
    /// The absolute paths that were opened for reading.
    pub reads: Vec<String>,
    /// The absolute paths that were tested for being executable, as by `test -x` and `which`.
    pub tested_programs: Vec<String>,
    /// The absolute paths that were looked for, as by `test -f` and `command -v`. Only
    /// [`Tracing::Lookups`](super::Tracing::Lookups) lists them.
    pub lookups: Vec<String>,
    pub idle: IdleTime,
}

impl ExecResult {
    /// Frees what the tracer saw, which is most of a result.
    pub fn drop_trace(&mut self) {
        self.commands = Vec::new();
        self.invocations = Vec::new();
        self.reads = Vec::new();
        self.tested_programs = Vec::new();
        self.lookups = Vec::new();
    }

    pub fn stdout_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }
}
