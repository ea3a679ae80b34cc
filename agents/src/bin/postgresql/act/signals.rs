//! Signalling the server's processes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ocf_sdk::{Error, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::gather::processes::{self, postmaster};
use crate::site::Site;

fn signal(pid: i32, signal: Signal) {
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

pub fn reload(site: Site) -> Result {
    postmaster(site).map(|it| signal(it.pid, Signal::HUP)).ok_or_else(|| Error::attempt("the server is not running"))
}

pub fn ask_to_shut_down(site: Site) {
    postmaster(site).inspect(|it| signal(it.pid, Signal::INT));
}

pub fn stop_receiver(site: Site) {
    if let Some(pid) = processes::auxiliary(site, "walreceiver") {
        [Signal::TERM, Signal::CONT].into_iter().for_each(|request| signal(pid, request));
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
    processes::all(site).into_iter().rfind(is_idle).inspect(|&pid| signal(pid, Signal::TERM));
}

/// A fast shutdown, then an immediate one, then SIGKILL. Nothing that was committed is lost by any of them.
pub fn shut_down(site: Site) -> Result {
    let cx = site.cx;
    if let Some(postmaster) = postmaster(site) {
        let has_gone = || Ok(processes::state(site, postmaster.pid).is_none());
        for (request, patience) in
            [(Signal::INT, cx.remaining() / 2), (Signal::QUIT, Duration::from_secs(5).min(cx.remaining() / 4))]
        {
            signal(postmaster.pid, request);
            processes::all(site).into_iter().for_each(|pid| signal(pid, Signal::CONT));
            if cx.within(patience).wait_until("the shutdown", has_gone).is_ok() {
                break;
            }
            cx.warn("the server does not shut down, so more force is used");
        }
    }
    cx.wait_until("the processes of the server to end", || {
        Ok(processes::all(site).into_iter().map(|pid| signal(pid, Signal::KILL)).count() == 0)
    })?;
    // With no process left it is only in the way: a garbled one keeps the server from starting.
    if fs::remove_file(processes::pid_file(site)).is_err() && processes::pid_file(site).exists() {
        fs::write(site.note(processes::STALE_PID_NOTE)?, "")?;
    }
    let _ = site.note(processes::HOME_NOTE).map(fs::remove_file);
    let name = format!(".s.PGSQL.{}.lock", site.parameters.pgport);
    for lock in [&*site.parameters.pghost, "/run/postgresql"].map(|dir| Path::new(dir).join(&name)) {
        if lock.is_file() && fs::read(&lock).is_ok_and(|text| !text.first().is_some_and(u8::is_ascii_digit)) {
            let _ = fs::remove_file(lock);
        }
    }
    Ok(())
}
