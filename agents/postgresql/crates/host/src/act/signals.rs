//! Signalling the server's processes.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use ocf_sdk::{Error, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::local_node::LocalNode;
use crate::processes::{self, postmaster};

/// For archive_command to finish the file that it is at, since a part of one may stay in the
/// archive.
pub const ARCHIVER_GRACE: Duration = Duration::from_secs(2);

fn signal(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        let _ = kill_process(pid, signal);
    }
}

pub fn reload(local: LocalNode) -> Result {
    let postmaster =
        postmaster(local).ok_or_else(|| Error::attempt("the server is not running"))?;
    signal(postmaster.pid, Signal::HUP);
    Ok(())
}

pub fn ask_to_shut_down(local: LocalNode) {
    if let Some(postmaster) = postmaster(local) {
        signal(postmaster.pid, Signal::INT);
    }
}

pub fn stop_receiver(local: LocalNode) {
    if let Some(pid) = processes::auxiliary(local, "walreceiver") {
        signal(pid, Signal::TERM);
        signal(pid, Signal::CONT);
    }
}

/// A promotion waits for this process, which reads no setting while it waits for a primary that has
/// lost power.
pub fn stop_slot_copier(local: LocalNode) {
    if let Some(pid) = processes::auxiliary(local, "slotsync") {
        signal(pid, Signal::TERM);
    }
}

pub fn evict_idle_client(local: LocalNode) {
    let is_idle = |pid: &i32| {
        let title = processes::title(*pid);
        title.ends_with(" idle") && !title.contains(" walsender ")
    };
    if let Some(pid) = processes::server_pids(local).into_iter().rfind(is_idle) {
        signal(pid, Signal::TERM);
    }
}

/// Notices a shutdown that has only the archive left to wait for. What that lacks is archived after
/// the next start.
struct ArchiverWatch {
    /// When the server was last seen at other work.
    busy_at: Instant,
    looked_at: Instant,
}

impl ArchiverWatch {
    /// Most shutdowns are over before the first look.
    const INTERVAL: Duration = Duration::from_millis(300);

    fn new() -> Self {
        Self {
            busy_at: Instant::now(),
            looked_at: Instant::now(),
        }
    }

    fn is_stuck(&mut self, local: LocalNode) -> bool {
        if self.looked_at.elapsed() < Self::INTERVAL {
            return false;
        }
        self.looked_at = Instant::now();
        let has = |kind: &str| processes::auxiliary(local, kind).is_some();
        if !has("archiver") || has("checkpointer") || has("walsender") {
            self.busy_at = self.looked_at;
        }
        self.busy_at.elapsed() >= ARCHIVER_GRACE
    }
}

/// A fast shutdown, then an immediate one, then SIGKILL. Nothing that was committed is lost by any
/// of them.
pub fn shut_down(local: LocalNode) -> Result {
    if let Some(postmaster) = postmaster(local) {
        stop_postmaster(local, postmaster.pid);
    }
    local
        .cx
        .wait_until("the processes of the server to end", || {
            let pids = processes::server_pids(local);
            for &pid in &pids {
                signal(pid, Signal::KILL);
            }
            Ok(pids.is_empty())
        })?;
    // With no process left it is only in the way: a garbled one keeps the server from starting.
    let pid_file = processes::pid_file(local);
    if fs::remove_file(&pid_file).is_err() && pid_file.exists() {
        fs::write(local.state_file(processes::STALE_PID_NOTE)?, "")?;
    }
    if let Ok(note) = local.state_file(processes::DATA_DIR_NOTE) {
        let _ = fs::remove_file(note);
    }
    remove_garbled_socket_locks(local);
    Ok(())
}

fn stop_postmaster(local: LocalNode, postmaster_pid: i32) {
    let cx = local.cx;
    let has_gone = || processes::state(local, postmaster_pid).is_none();
    let request = |request: Signal| {
        signal(postmaster_pid, request);
        for pid in processes::server_pids(local) {
            signal(pid, Signal::CONT);
        }
    };
    request(Signal::INT);
    let mut watch = ArchiverWatch::new();
    let waited = cx
        .within(cx.remaining() / 2)
        .wait_until("", || Ok(has_gone() || watch.is_stuck(local)));
    if has_gone() {
        return;
    }

    let cause = if waited.is_ok() {
        "waits for its archive"
    } else {
        "does not shut down"
    };
    cx.warn(format_args!("the server {cause}, so more force is used"));
    let archiver = processes::auxiliary(local, "archiver").and_then(Pid::from_raw);
    request(Signal::QUIT);
    // Its command is in its group, and is no process of the server.
    if let Some(group) = archiver {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let patience = Duration::from_secs(5).min(cx.remaining() / 2);
    let _ = cx.within(patience).wait_until("", || Ok(has_gone()));
}

fn remove_garbled_socket_locks(local: LocalNode) {
    let name = format!(".s.PGSQL.{}.lock", local.parameters.pgport);
    let lacks_pid = |text: Vec<u8>| !text.first().is_some_and(u8::is_ascii_digit);
    for dir in [&*local.parameters.pghost, "/run/postgresql"] {
        let lock = Path::new(dir).join(&name);
        if lock.is_file() && fs::read(&lock).is_ok_and(lacks_pid) {
            let _ = fs::remove_file(lock);
        }
    }
}
