//! The processes that descend from a supervisor.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use procfs::process::{self, Stat, StatFlags};
use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::protocol::Process;

static IS_UNDER_INIT: AtomicBool = AtomicBool::new(false);

/// For a supervisor whose parent is its sandbox's pid 1: what that starts counts as the supervisor's.
pub fn count_from_init() {
    IS_UNDER_INIT.store(true, Ordering::Relaxed);
}

/// Whether such a parent has work to do.
pub fn init_is_busy() -> bool {
    let state = || Some(process::Process::new(1).ok()?.stat().ok()?.state);
    IS_UNDER_INIT.load(Ordering::Relaxed) && matches!(state(), Some('R' | 'D'))
}

fn descendants() -> Vec<(process::Process, Stat)> {
    let all = process::all_processes().into_iter().flatten().flatten();
    let mut children: HashMap<i32, Vec<Stat>> = HashMap::new();
    for stat in all.filter_map(|process| process.stat().ok()) {
        children.entry(stat.ppid).or_default().push(stat);
    }
    let us = getpid().as_raw_pid();
    let mut found = children.remove(&us).unwrap_or_default();
    if IS_UNDER_INIT.load(Ordering::Relaxed) {
        found.extend(
            children
                .remove(&1)
                .into_iter()
                .flatten()
                .filter(|stat| stat.pid != us),
        );
    }
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    found
        .into_iter()
        .filter_map(|stat| Some((process::Process::new(stat.pid).ok()?, stat)))
        .collect()
}

fn is_ending(stat: &Stat) -> bool {
    let killed = stat.signal & (1 << (libc::SIGKILL - 1)) != 0;
    let exiting = stat.flags & (StatFlags::PF_EXITING | StatFlags::PF_SIGNALED).bits() != 0;
    // A zombie with threads is a live program whose main thread has returned.
    killed || (exiting && (stat.state != 'Z' || stat.num_threads <= 1))
}

fn describe(process: &process::Process, stat: &Stat) -> Process {
    let words = process.cmdline().unwrap_or_default();
    let works = |state: char| matches!(state, 'R' | 'D');
    let threads_work = || {
        process
            .tasks()
            .into_iter()
            .flatten()
            .flatten()
            .any(|task| task.stat().is_ok_and(|stat| works(stat.state)))
    };
    Process {
        pid: stat.pid,
        started: stat.starttime,
        parent: stat.ppid,
        command: if words.is_empty() {
            stat.comm.clone()
        } else {
            words.join(" ").trim_end().into()
        },
        busy: works(stat.state) || (stat.num_threads > 1 && threads_work()),
    }
}

pub fn list() -> Vec<Process> {
    descendants()
        .iter()
        .filter(|(_, stat)| !is_ending(stat))
        .map(|(process, stat)| describe(process, stat))
        .collect()
}

/// Whether any descendant has yet to be reaped by us, or is on its way out.
pub fn any_ending() -> bool {
    let us = getpid().as_raw_pid();
    descendants()
        .iter()
        .any(|(_, stat)| is_ending(stat) && (stat.state != 'Z' || stat.ppid == us))
}

pub fn holding(pipe_inodes: &[u64]) -> Vec<Process> {
    let holds = |listed: &Process| {
        let descriptors = process::Process::new(listed.pid).and_then(|process| process.fd());
        descriptors.into_iter().flatten().flatten().any(
            |descriptor| matches!(descriptor.target, process::FDTarget::Pipe(inode) if pipe_inodes.contains(&inode)),
        )
    };
    list().into_iter().filter(holds).collect()
}

pub fn dirs_of_open_files() -> BTreeSet<PathBuf> {
    let mut dirs = BTreeSet::new();
    for (process, _) in descendants() {
        for descriptor in process.fd().into_iter().flatten().flatten() {
            if let process::FDTarget::Path(path) = descriptor.target {
                dirs.extend(path.parent().map(PathBuf::from));
            }
        }
    }
    dirs
}

/// Signals those of `wanted` that still are what they were.
pub fn signal(wanted: &[Process], signal: Signal) {
    for process in list().iter().filter(|process| wanted.contains(process)) {
        if let Some(pid) = Pid::from_raw(process.pid) {
            let _ = kill_process(pid, signal);
        }
    }
}

/// The pid that this namespace will give out next.
pub fn next_pid() -> u32 {
    <procfs::LoadAverage as procfs::Current>::current().map_or(0, |load| load.latest_pid + 1)
}

/// The longest that a member of the group has been ready to run, with no processor free.
pub fn longest_starved(group: i32) -> std::time::Duration {
    let members = descendants()
        .into_iter()
        .filter(|(_, stat)| stat.pgrp == group);
    let delays = members.filter_map(|(process, _)| Some(process.schedstat().ok()?.run_delay));
    std::time::Duration::from_nanos(delays.max().unwrap_or(0))
}

pub struct Naps {
    pub pid: i32,
    pub group: i32,
    /// How often it has gone to sleep.
    pub count: u64,
    pub is_busy: bool,
}

pub fn naps() -> Vec<Naps> {
    let naps = |(process, stat): &(process::Process, Stat)| {
        let count = process.status().ok()?.voluntary_ctxt_switches?;
        let is_busy = describe(process, stat).busy;
        Some(Naps {
            pid: stat.pid,
            group: stat.pgrp,
            count,
            is_busy,
        })
    };
    descendants().iter().filter_map(naps).collect()
}
