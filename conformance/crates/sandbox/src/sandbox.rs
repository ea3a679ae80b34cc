//! ocfkit's end of one sandbox. Each method is a request to the server inside.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::process::Signal;
use serde::de::DeserializeOwned;

use crate::channel::Channel;
use crate::equipment::DiskFault;
use crate::host_object::HostObjects;
use crate::protocol::{
    BootReply, DamagedFile, Exec, ExecResult, ExitWait, FileKind, ForbiddenCalls, Process, Request,
    Termination, WrittenFiles,
};
use crate::vm::GuestLease;

/// One disposable machine. Dropping it kills everything inside.
pub struct Sandbox {
    connection: Connection,
    boot_reply: BootReply,
    confined: bool,
    booted_at: Instant,
}

pub(crate) enum Connection {
    Direct(Channel),
    Guest(Box<GuestLease>),
    /// Another [`Sandbox`] has taken it over.
    HandedOver,
}

impl Sandbox {
    pub(crate) fn new(connection: Connection, boot_reply: BootReply, confined: bool) -> Self {
        Self {
            connection,
            boot_reply,
            confined,
            booted_at: Instant::now(),
        }
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        match &mut self.connection {
            Connection::Direct(channel) => channel.ask(&request),
            Connection::Guest(lease) => lease.ask(request),
            Connection::HandedOver => bail!("the sandbox has been handed over"),
        }
    }

    /// Whether every command line is recorded, not only those of lasting processes.
    pub fn is_traced(&self) -> bool {
        self.boot_reply.is_traced
    }

    /// Whether its programs live by a clock that may be put forward.
    pub fn skips_time(&self) -> bool {
        self.boot_reply.skips_time
    }

    /// The pid by which a network hub names this sandbox's network namespace.
    pub fn network_pid(&self) -> u32 {
        self.boot_reply.network_pid
    }

    /// Runs a program until it exits or its time is up.
    pub fn exec(&mut self, exec: Exec) -> Result<ExecResult> {
        self.ask(Request::Exec(exec))
    }

    /// Starts a program and leaves it running, with its output appended to `log`. Returns its pid.
    pub fn spawn(&mut self, exec: Exec, log: &Path) -> Result<i32> {
        self.ask(Request::Spawn {
            exec,
            log: log.into(),
        })
    }

    /// How a spawned program has ended, if it has.
    pub fn termination_of(&mut self, pid: i32) -> Result<Option<Termination>> {
        self.ask(Request::Termination { pid })
    }

    /// Live processes, without those that are already exiting.
    pub fn processes(&mut self) -> Result<Vec<Process>> {
        self.ask(Request::ListProcesses)
    }

    /// Waits until no process has work to do, and lists those that are left.
    pub fn wait_until_idle(&mut self) -> Result<Vec<Process>> {
        self.ask(Request::WaitUntilIdle)
    }

    /// Waits up to `limit` for the processes to end.
    pub fn wait_for_exit(&mut self, processes: &[Process], limit: Duration) -> Result<ExitWait> {
        self.ask(Request::WaitForExit {
            processes: processes.to_vec(),
            limit,
        })
    }

    pub fn signal(&mut self, processes: &[Process], signal: Signal) -> Result<()> {
        self.ask(Request::Signal {
            processes: processes.to_vec(),
            signal: signal.as_raw(),
        })
    }

    /// Every path written since the sandbox booted.
    pub fn written_files(&mut self) -> Result<WrittenFiles> {
        self.ask(Request::ListWrittenFiles)
    }

    /// Records the state of all files, against which damage is then found.
    pub fn snapshot_files(&mut self) -> Result<()> {
        self.ask(Request::SnapshotFiles)
    }

    /// The files that have changed or gone since the snapshot. New files are left out.
    pub fn damaged_files(&mut self) -> Result<Vec<DamagedFile>> {
        self.ask(Request::ListDamagedFiles)
    }

    /// Replaces the calls that were forbidden before. It has effect only in a sandbox that is
    /// traced.
    pub fn forbid_calls(&mut self, calls: ForbiddenCalls) -> Result<()> {
        self.ask(Request::ForbidCalls(calls))
    }

    /// What the path leads to, if anything.
    pub fn file_kind(&mut self, path: &Path) -> Result<Option<FileKind>> {
        self.ask(Request::FileKind(path.into()))
    }

    /// Up to `limit` bytes of a regular file from `offset` on; empty if there is none.
    pub fn read(&mut self, path: &Path, offset: u64, limit: u64) -> Result<String> {
        self.ask(Request::Read {
            path: path.into(),
            offset,
            limit,
        })
    }

    /// The last `limit` bytes of a regular file; empty if there is none.
    pub fn read_end(&mut self, path: &Path, limit: u64) -> Result<String> {
        self.ask(Request::ReadEnd {
            path: path.into(),
            limit,
        })
    }

    /// Reads the end of a file, and then empties it.
    pub fn drain(&mut self, path: &Path, limit: u64) -> Result<String> {
        self.ask(Request::Drain {
            path: path.into(),
            limit,
        })
    }

    /// Where a path leads in the end, if it is a symbolic link.
    pub fn link_target(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        self.ask(Request::LinkTarget(path.into()))
    }

    /// Writes a file. `mode` applies if it is new.
    pub fn write(&mut self, path: &Path, bytes: impl AsRef<[u8]>, mode: u32) -> Result<()> {
        self.ask(Request::Write {
            path: path.into(),
            bytes: bytes.as_ref().into(),
            mode,
        })
    }

    /// Copies a file within the sandbox. `mode` applies if the copy is new.
    pub fn copy(&mut self, from: &Path, to: &Path, mode: u32) -> Result<()> {
        self.ask(Request::Copy {
            from: from.into(),
            to: to.into(),
            mode,
        })
    }

    pub fn make_dir(&mut self, path: &Path, mode: u32) -> Result<()> {
        self.ask(Request::MakeDir {
            path: path.into(),
            mode,
        })
    }

    /// Makes `link` a symbolic link, replacing a file of that name.
    pub fn symlink(&mut self, target: &Path, link: &Path) -> Result<()> {
        self.symlinks(target, vec![link.into()])
    }

    /// The same for many links to one target.
    pub fn symlinks(&mut self, target: &Path, links: Vec<PathBuf>) -> Result<()> {
        self.ask(Request::Symlinks {
            target: target.into(),
            links,
        })
    }

    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.ask(Request::Remove(path.into()))
    }

    /// Lets every user reach `path` through its parent directories.
    pub fn make_reachable(&mut self, path: &Path) -> Result<()> {
        self.ask(Request::MakeReachable(path.into()))
    }

    /// Of files, it lists only those at `file_paths`. Unconfined, it lists only files and sockets.
    pub fn host_objects(&mut self, file_paths: Vec<String>) -> Result<HostObjects> {
        self.ask(Request::ListHostObjects { file_paths })
    }

    /// For how long the process has asked to sleep, if that is what it is doing.
    pub fn requested_sleep(&mut self, process: &Process) -> Result<Option<Duration>> {
        self.ask(Request::RequestedSleep { pid: process.pid })
    }

    /// Returns a path in `mirror_dir` by which the program can still be run once it is replaced.
    pub fn preserve_program(&mut self, program: &Path, mirror_dir: &Path) -> Result<PathBuf> {
        self.ask(Request::PreserveProgram {
            program: program.into(),
            mirror_dir: mirror_dir.into(),
        })
    }

    /// Mounts `substitute` over a program.
    pub fn replace_program(&mut self, program: &Path, substitute: &Path) -> Result<()> {
        self.ask(Request::ReplaceProgram {
            program: program.into(),
            substitute: substitute.into(),
        })
    }

    /// Undoes the replacement of a program, and empties the directory in which it was preserved.
    pub fn restore_program(&mut self, program: &Path, mirror_dir: &Path) -> Result<()> {
        self.ask(Request::RestoreProgram {
            program: program.into(),
            mirror_dir: mirror_dir.into(),
        })
    }

    /// Returns /run to what a freshly booted system has.
    pub fn reset_run_dir(&mut self) -> Result<()> {
        self.ask(Request::ResetRunDir)
    }

    /// A digest of what a copy of the files would lose: processes, network, mounts and IPC.
    pub fn live_state_digest(&mut self) -> Result<u64> {
        self.ask(Request::LiveStateDigest)
    }

    /// Makes a scratch disk, counted from 1, fail.
    pub fn inject_disk_fault(&mut self, number: usize, fault: DiskFault) -> Result<()> {
        self.ask(Request::InjectDiskFault { number, fault })
    }

    /// Returns a value that owns the sandbox from now on. This one answers no more requests.
    pub fn hand_over(&mut self) -> Self {
        Self {
            connection: std::mem::replace(&mut self.connection, Connection::HandedOver),
            ..*self
        }
    }

    /// Ends the sandbox and waits until nothing of it is left.
    pub fn close(mut self) {
        self.hang_up();
    }

    fn hang_up(&mut self) {
        // A guest's lease does the same when it is dropped.
        if let Connection::Direct(channel) = &mut self.connection {
            channel.close();
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if matches!(self.connection, Connection::HandedOver) {
            return;
        }
        // Unconfined sandboxes share the host, so the next must not overlap with this one.
        if !self.confined {
            self.hang_up();
        }
        log::debug!(
            "ended sandbox {} after {:.1?}",
            self.network_pid(),
            self.booted_at.elapsed()
        );
    }
}
