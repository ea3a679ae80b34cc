//! What ocfkit and its supervisors say to each other.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use ocfkit_source::text::matches;
use serde::{Deserialize, Serialize};

use crate::equipment::{DiskFault, Equipment};

/// The program name under which ocfkit acts as the keeper.
pub const KEEPER: &str = "ocfkit-keeper";
/// The same for the keeper of a virtual machine.
pub const GUEST: &str = "ocfkit-guest";
/// The directory that ocfkit adds to a confined sandbox.
pub const WORK_DIR: &str = "/ocfkit";
/// The directory that sandboxes can share.
pub const SHARED_DIR: &str = "/ocfkit/shared";
pub const SELF: &str = "/proc/self/exe";

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub confined: bool,
    pub needed: Vec<PathBuf>,
    pub temp_dir: PathBuf,
    pub equipment: Equipment,
    pub is_emulated: bool,
}

/// What kind of sandboxes a host gives.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SandboxFacts {
    pub confined: bool,
    /// Whether programs inside can become other users.
    pub many_users: bool,
    /// ocfkit's own directory, as programs inside see it.
    pub work_dir: PathBuf,
    pub equipment: Equipment,
    /// Whether it is a virtual machine without KVM, whose times are reckoned as for a real processor.
    pub is_emulated: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SandboxSpec {
    pub hostname: String,
    /// Lines for /etc/hosts, besides localhost.
    pub hosts: String,
    /// A disk whose files this sandbox starts with.
    pub base: Option<String>,
    /// A disk that keeps this sandbox's writes for as long as the host lives.
    pub disk: Option<String>,
    pub tracing: Tracing,
    /// Whether it sees the directory that is shared with ocfkit and with other such sandboxes.
    pub shares: bool,
    /// Whether it stands beside the others, in the keeper's network and with their pids in view, to wire them up.
    pub is_rack: bool,
    /// Whether it gets the host's scratch disks and systemd.
    pub is_equipped: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Tracing {
    #[default]
    Off,
    Commands,
    CommandsAndPauses,
    /// Also the path of each program, the files that are read, and idle time.
    Use,
}

#[derive(Serialize, Deserialize)]
pub struct Booted {
    pub traced: bool,
    /// A process in its network namespace, as a rack sees it.
    pub anchor: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Exec(Exec),
    Spawn(Exec, PathBuf),
    Ending(i32),
    Processes,
    Settle,
    Outlive(Vec<Process>, Duration),
    Signal(Vec<Process>, i32),
    Files,
    MarkFiles,
    Damage,
    Bar(ForbiddenCalls),
    Kind(PathBuf),
    Read {
        path: PathBuf,
        offset: Option<u64>,
        limit: u64,
    },
    Drain(PathBuf, u64),
    LinkTarget(PathBuf),
    Write {
        path: PathBuf,
        bytes: Vec<u8>,
        mode: u32,
    },
    MakeDir(PathBuf, u32),
    Symlink {
        target: PathBuf,
        link: PathBuf,
    },
    Remove(PathBuf),
    Expose(PathBuf),
    Holdings(Vec<String>),
    Timer(i32),
    SetAside {
        program: PathBuf,
        shelf: PathBuf,
    },
    Cover {
        program: PathBuf,
        stand_in: PathBuf,
    },
    Uncover {
        program: PathBuf,
        shelf: PathBuf,
    },
    EmptyRun,
    LiveState,
    DiskFault(usize, DiskFault),
    /// Ends a sandbox in a guest, whose port cannot be hung up.
    Close,
}

/// A program to run, in a process group of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exec {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// User and group id.
    pub user: Option<(u32, u32)>,
    pub umask: u32,
    pub timeout: Duration,
    /// Bytes kept from each end of each stream.
    pub keep_bytes: usize,
    /// Keeps reading pipes that a child inherited, instead of closing them under it.
    pub spare_children: bool,
    pub interrupt: Option<Interrupt>,
}

impl Exec {
    /// The search path that systemd gives a service, and so Pacemaker its agents.
    pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    /// The variable that marks a program as none of the agent's: it is not traced, mocked or sabotaged.
    pub const OURS: &str = "OCFKIT_OURS";

    pub fn new(program: impl Into<PathBuf>, args: &[&str], timeout: Duration) -> Self {
        Self {
            program: program.into(),
            args: args.iter().map(|&arg| arg.into()).collect(),
            env: [("PATH".into(), Self::PATH.into())].into(),
            cwd: "/".into(),
            user: None,
            umask: 0o022,
            timeout,
            keep_bytes: 16 << 10,
            spare_children: true,
            interrupt: None,
        }
    }

    pub fn ours(mut self) -> Self {
        self.env.insert(Self::OURS.into(), "1".into());
        self
    }
}

/// The calls of a command that have these among their arguments, in this order. `*` stands for any text.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallPattern {
    pub name: String,
    pub args: Vec<String>,
}

impl CallPattern {
    pub fn takes(&self, name: &str, args: &[String]) -> bool {
        let mut rest = args.iter();
        self.name == name
            && self
                .args
                .iter()
                .all(|pattern| rest.any(|arg| matches(pattern, arg)))
    }
}

/// The calls that no real program may get.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ForbiddenCalls {
    pub calls: Vec<CallPattern>,
    /// How the files begin that stand in for programs.
    pub stub_heading: String,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Termination {
    Exited(i32),
    Signalled(i32),
    #[default]
    TimedOut,
    /// Killed for writing without end.
    Flooded,
    Interrupted,
    NotStarted(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExecResult {
    pub pid: i32,
    pub ending: Termination,
    /// Whether it timed out after waiting for a processor for half its time, and may have needed no more than that.
    pub starved: bool,
    pub elapsed: Duration,
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub syslog: String,
    /// Whether the middle of a stream was dropped.
    pub truncated: bool,
    /// Processes that still held the output pipes after the program exited.
    pub pipe_holders: Vec<Process>,
    /// Distinct command lines run since the previous outcome, and how often each was.
    pub commands: Vec<(Vec<String>, usize)>,
    /// How many commands the program's own group ran.
    pub command_count: usize,
    /// The pids that have been given out since the sandbox booted.
    pub pids: Range<u32>,
    /// The programs that it was kept from running.
    pub barred: Vec<String>,
    /// What was run or tried, in order. This and the rest need `Tracing::Use`.
    pub launches: Vec<Launch>,
    /// The absolute paths that were opened for reading.
    pub reads: Vec<String>,
    /// Those of which it was asked whether they can be run.
    pub sought: Vec<String>,
    pub idle: Idle,
}

/// What a program slept after the last event that it could have been waiting for.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Idle {
    /// In one piece, with every other process asleep too.
    pub longest: Duration,
    /// In all, since the last of the older processes ended.
    pub total: Duration,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
}

impl ExecResult {
    /// Frees what the tracer saw, which is most of an outcome.
    pub fn drop_trace(&mut self) {
        (self.commands, self.launches, self.reads, self.sought) = Default::default();
    }

    pub fn printed(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }
}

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
        (self.pid, self.started) == (other.pid, other.started)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Dir,
    /// A link, socket or pipe.
    Other,
    Removed,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub kind: FileKind,
    pub size: u64,
    pub changed: (i64, i64),
}

pub type Files = BTreeMap<String, FileStamp>;

/// A file that was there when the files were marked, and is not as it was.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DamagedFile {
    pub path: String,
    pub change: FileChange,
    /// Whether a process has it open, or another file in its directory.
    pub is_by_open_file: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum FileChange {
    Removed,
    Rewritten,
    /// It still begins with all that it held.
    Extended,
    /// Its owner or mode.
    Access {
        from: String,
        to: String,
    },
}

impl std::fmt::Display for DamagedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the file {} ", self.path)?;
        match &self.change {
            FileChange::Removed => write!(f, "is gone"),
            FileChange::Rewritten => write!(f, "has other content"),
            FileChange::Extended => write!(f, "has been added to"),
            FileChange::Access { from, to } => write!(f, "went from {from} to {to}"),
        }
    }
}

/// What the keeper of a guest says after each sandbox, whether or not that was asked to end.
#[derive(Serialize, Deserialize)]
pub enum Farewell {
    /// With what keeps the guest from being as it was.
    SandboxEnded(Option<String>),
}
