//! Signalling the server's processes.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use ocf_sdk::{Error, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::archive;
use crate::gather::processes::{self, postmaster};
use crate::site::Site;

fn signal(pid: i32, signal: Signal) {
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

pub fn reload(site: Site) -> Result {
    postmaster(site)
        .map(|it| signal(it.pid, Signal::HUP))
        .ok_or_else(|| Error::attempt("the server is not running"))
}

pub fn ask_to_shut_down(site: Site) {
    postmaster(site).inspect(|it| signal(it.pid, Signal::INT));
}

pub fn stop_receiver(site: Site) {
    if let Some(pid) = processes::auxiliary(site, "walreceiver") {
        [Signal::TERM, Signal::CONT]
            .into_iter()
            .for_each(|request| signal(pid, request));
    }
}

/// A promotion waits for this process, which reads no setting while it waits for a primary that has lost power.
pub fn stop_slot_copier(site: Site) {
    processes::auxiliary(site, "slotsync").inspect(|&pid| signal(pid, Signal::TERM));
}

pub fn evict_idle_client(site: Site) {
    let is_idle = |pid: &i32| {
        let title = processes::title(*pid);
        title.ends_with(" idle") && !title.contains(" walsender ")
    };
    processes::all(site)
        .into_iter()
        .rfind(is_idle)
        .inspect(|&pid| signal(pid, Signal::TERM));
}

/// Notices a shutdown that has only the archive left to wait for. What that lacks is archived after the next start.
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

    fn is_stuck(&mut self, site: Site) -> bool {
        if self.looked_at.elapsed() < Self::INTERVAL {
            return false;
        }
        self.looked_at = Instant::now();
        let has = |kind: &str| processes::auxiliary(site, kind).is_some();
        if !has("archiver") || has("checkpointer") || has("walsender") {
            self.busy_at = self.looked_at;
        }
        self.busy_at.elapsed() >= archive::GRACE
    }
}

/// A fast shutdown, then an immediate one, then SIGKILL. Nothing that was committed is lost by any of them.
pub fn shut_down(site: Site) -> Result {
    let cx = site.cx;
    if let Some(postmaster) = postmaster(site) {
        let has_gone = || processes::state(site, postmaster.pid).is_none();
        let request = |request: Signal| {
            signal(postmaster.pid, request);
            processes::all(site)
                .into_iter()
                .for_each(|pid| signal(pid, Signal::CONT));
        };
        request(Signal::INT);
        let mut watch = ArchiverWatch::new();
        let waited = cx
            .within(cx.remaining() / 2)
            .wait_until("", || Ok(has_gone() || watch.is_stuck(site)));
        if !has_gone() {
            let cause = if waited.is_ok() {
                "waits for its archive"
            } else {
                "does not shut down"
            };
            cx.warn(format_args!("the server {cause}, so more force is used"));
            let archiver = processes::auxiliary(site, "archiver").and_then(Pid::from_raw);
            request(Signal::QUIT);
            // Its command is in its group, and is no process of the server.
            let _ = archiver.map(|group| kill_process_group(group, Signal::KILL));
            let _ = cx
                .within(Duration::from_secs(5).min(cx.remaining() / 2))
                .wait_until("", || Ok(has_gone()));
        }
    }
    cx.wait_until("the processes of the server to end", || {
        Ok(processes::all(site)
            .into_iter()
            .map(|pid| signal(pid, Signal::KILL))
            .count()
            == 0)
    })?;
    // With no process left it is only in the way: a garbled one keeps the server from starting.
    if fs::remove_file(processes::pid_file(site)).is_err() && processes::pid_file(site).exists() {
        fs::write(site.note(processes::STALE_PID_NOTE)?, "")?;
    }
    let _ = site.note(processes::HOME_NOTE).map(fs::remove_file);
    let name = format!(".s.PGSQL.{}.lock", site.parameters.pgport);
    for lock in [&*site.parameters.pghost, "/run/postgresql"].map(|dir| Path::new(dir).join(&name))
    {
        if lock.is_file()
            && fs::read(&lock).is_ok_and(|text| !text.first().is_some_and(u8::is_ascii_digit))
        {
            let _ = fs::remove_file(lock);
        }
    }
    Ok(())
}
