//! The requests that a running sandbox answers.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::exec::Exec;
use super::process::Process;
use super::tracing::ForbiddenCalls;
use crate::equipment::DiskFault;

/// Each is described at the method of [`Sandbox`](crate::Sandbox) that sends it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Exec(Exec),
    Spawn {
        exec: Exec,
        log: PathBuf,
    },
    Termination {
        pid: i32,
    },
    ListProcesses,
    WaitUntilIdle,
    WaitForExit {
        processes: Vec<Process>,
        limit: Duration,
    },
    Signal {
        processes: Vec<Process>,
        signal: i32,
    },
    ListWrittenFiles,
    SnapshotFiles,
    ListDamagedFiles,
    ForbidCalls(ForbiddenCalls),
    FileKind(PathBuf),
    Read {
        path: PathBuf,
        offset: u64,
        limit: u64,
    },
    ReadEnd {
        path: PathBuf,
        limit: u64,
    },
    Drain {
        path: PathBuf,
        limit: u64,
    },
    LinkTarget(PathBuf),
    Write {
        path: PathBuf,
        bytes: Vec<u8>,
        mode: u32,
    },
    Copy {
        from: PathBuf,
        to: PathBuf,
        mode: u32,
    },
    MakeDir {
        path: PathBuf,
        mode: u32,
    },
    Symlinks {
        target: PathBuf,
        links: Vec<PathBuf>,
    },
    Remove(PathBuf),
    MakeReachable(PathBuf),
    ListHostObjects {
        file_paths: Vec<String>,
    },
    RequestedSleep {
        pid: i32,
    },
    PreserveProgram {
        program: PathBuf,
        mirror_dir: PathBuf,
    },
    ReplaceProgram {
        program: PathBuf,
        substitute: PathBuf,
    },
    RestoreProgram {
        program: PathBuf,
        mirror_dir: PathBuf,
    },
    ResetRunDir,
    LiveStateDigest,
    InjectDiskFault {
        number: usize,
        fault: DiskFault,
    },
    /// Ends a sandbox in a guest, whose port cannot be hung up.
    Close,
}

/// What a guest sends after each sandbox, whether or not that was asked to end.
#[derive(Serialize, Deserialize)]
pub enum GuestNotice {
    SandboxEnded {
        /// What the sandbox left in the kernel, which makes the guest unfit for another.
        leftover: Option<String>,
    },
}
