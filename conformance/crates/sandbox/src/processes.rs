//! The processes that descend from this one.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use procfs::process::{FDTarget, Process as ProcDir, Stat, StatFlags, all_processes};
use procfs::{Current, LoadAverage};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

use crate::protocol::Process;

const INIT_PID: i32 = 1;

static INCLUDES_CHILDREN_OF_INIT: AtomicBool = AtomicBool::new(false);

/// For a server whose parent is systemd: what that starts counts as descending from the server.
pub fn include_children_of_init() {
    INCLUDES_CHILDREN_OF_INIT.store(true, Ordering::Relaxed);
}

/// Whether such a parent has work to do.
pub fn is_init_busy() -> bool {
    if !INCLUDES_CHILDREN_OF_INIT.load(Ordering::Relaxed) {
        return false;
    }
    let stat = ProcDir::new(INIT_PID).and_then(|init| init.stat());
    stat.is_ok_and(|stat| is_working(&stat))
}

/// Whether it is running or waiting for a disk.
fn is_working(stat: &Stat) -> bool {
    matches!(stat.state, 'R' | 'D')
}

struct Descendant {
    dir: ProcDir,
    stat: Stat,
}

fn descendants() -> Vec<Descendant> {
    let mut children_of: HashMap<i32, Vec<Stat>> = HashMap::new();
    for process in all_processes().into_iter().flatten().flatten() {
        if let Ok(stat) = process.stat() {
            children_of.entry(stat.ppid).or_default().push(stat);
        }
    }
    let own_pid = getpid().as_raw_pid();
    let mut found = children_of.remove(&own_pid).unwrap_or_default();
    if INCLUDES_CHILDREN_OF_INIT.load(Ordering::Relaxed) {
        let siblings = children_of.remove(&INIT_PID).unwrap_or_default();
        found.extend(siblings.into_iter().filter(|stat| stat.pid != own_pid));
    }
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children_of.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    found.into_iter().filter_map(Descendant::open).collect()
}

impl Descendant {
    fn open(stat: Stat) -> Option<Self> {
        let dir = ProcDir::new(stat.pid).ok()?;
        Some(Self { dir, stat })
    }

    fn is_zombie(&self) -> bool {
        self.stat.state == 'Z'
    }

    fn is_exiting(&self) -> bool {
        let is_killed = self.stat.signal & (1 << (libc::SIGKILL - 1)) != 0;
        let exit_flags = StatFlags::PF_EXITING | StatFlags::PF_SIGNALED;
        let has_begun_to_exit = self.stat.flags & exit_flags.bits() != 0;
        // A zombie with threads is a live program whose main thread has returned.
        let has_live_threads = self.is_zombie() && self.stat.num_threads > 1;
        is_killed || (has_begun_to_exit && !has_live_threads)
    }

    fn is_busy(&self) -> bool {
        is_working(&self.stat) || (self.stat.num_threads > 1 && self.has_working_thread())
    }

    fn has_working_thread(&self) -> bool {
        let Ok(threads) = self.dir.tasks() else {
            return false;
        };
        threads
            .flatten()
            .any(|thread| thread.stat().is_ok_and(|stat| is_working(&stat)))
    }

    fn to_process(&self) -> Process {
        let words = self.dir.cmdline().unwrap_or_default();
        let command = if words.is_empty() {
            self.stat.comm.clone()
        } else {
            words.join(" ").trim_end().into()
        };
        Process {
            pid: self.stat.pid,
            started: self.stat.starttime,
            parent: self.stat.ppid,
            command,
            busy: self.is_busy(),
        }
    }
}

/// Without those that are exiting.
pub fn list() -> Vec<Process> {
    descendants()
        .iter()
        .filter(|process| !process.is_exiting())
        .map(Descendant::to_process)
        .collect()
}

/// All but one process and those that it descends from.
pub fn list_beside(pid: i32) -> Vec<Process> {
    let mut others = list();
    let mut next = pid;
    while let Some(index) = others.iter().position(|process| process.pid == next) {
        next = others.remove(index).parent;
    }
    others
}

pub fn is_any_busy() -> bool {
    descendants().iter().any(Descendant::is_busy) || is_init_busy()
}

/// Whether any descendant is on its way out, or has yet to be reaped by us.
pub fn is_any_exiting() -> bool {
    let own_pid = getpid().as_raw_pid();
    descendants().iter().any(|process| {
        process.is_exiting() && (!process.is_zombie() || process.stat.ppid == own_pid)
    })
}

fn open_files(process: &ProcDir) -> Vec<FDTarget> {
    let Ok(descriptors) = process.fd() else {
        return Vec::new();
    };
    descriptors
        .flatten()
        .map(|descriptor| descriptor.target)
        .collect()
}

/// Those that have one of these pipes open.
pub fn holders_of(pipe_inodes: &[u64]) -> Vec<Process> {
    let is_such_pipe =
        |file: &FDTarget| matches!(file, FDTarget::Pipe(inode) if pipe_inodes.contains(inode));
    let mut holders = list();
    holders.retain(|process| {
        ProcDir::new(process.pid).is_ok_and(|dir| open_files(&dir).iter().any(is_such_pipe))
    });
    holders
}

pub fn dirs_of_open_files() -> BTreeSet<PathBuf> {
    let mut dirs = BTreeSet::new();
    for process in descendants() {
        for file in open_files(&process.dir) {
            if let FDTarget::Path(path) = file
                && let Some(dir) = path.parent()
            {
                dirs.insert(dir.to_owned());
            }
        }
    }
    dirs
}

/// The directories in which a process works and that root does not own, such as a database's.
pub fn working_dirs_of_services() -> BTreeSet<PathBuf> {
    let mut dirs = BTreeSet::new();
    for process in descendants() {
        if let Ok(dir) = process.dir.cwd()
            && dir.metadata().is_ok_and(|metadata| metadata.uid() != 0)
        {
            dirs.insert(dir);
        }
    }
    dirs
}

/// Signals those of `targets` that are still alive, and so never a later process with the same pid.
pub fn signal(targets: &[Process], signal: Signal) {
    for process in list() {
        if targets.contains(&process)
            && let Some(pid) = Pid::from_raw(process.pid)
        {
            let _ = kill_process(pid, signal);
        }
    }
}

pub fn reap_ended_children() {
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
}

pub fn wait_for_all_children() {
    while wait(WaitOptions::empty()).is_ok() {}
}

/// The pid that this namespace will give out next.
pub fn next_pid() -> u32 {
    LoadAverage::current().map_or(0, |load| load.latest_pid + 1)
}

/// The longest that a member of the group has been ready to run, with no processor free.
pub fn longest_wait_for_cpu(group: i32) -> Duration {
    let mut longest = 0;
    for process in descendants() {
        if process.stat.pgrp == group
            && let Ok(schedstat) = process.dir.schedstat()
        {
            longest = longest.max(schedstat.run_delay);
        }
    }
    Duration::from_nanos(longest)
}

/// How long all descendants have run, with the children that they have reaped.
pub fn processor_time() -> Duration {
    let mut ticks = 0;
    for Descendant { stat, .. } in descendants() {
        ticks += stat.utime + stat.stime;
        ticks += (stat.cutime + stat.cstime).unsigned_abs();
    }
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

/// What tells whether a thread can run, and whether it has run between two looks.
#[derive(PartialEq)]
pub struct ThreadState {
    pub id: i32,
    pub is_busy: bool,
    /// Whether it is stopped by a signal, or has ended.
    pub is_suspended: bool,
    sleep_count: Option<u64>,
}

/// The threads of all descendants, the youngest process first. Each is read when it is asked for.
pub fn threads() -> impl Iterator<Item = ThreadState> {
    let tasks = descendants()
        .into_iter()
        .rev()
        .filter_map(|process| process.dir.tasks().ok());
    tasks.flatten().flatten().filter_map(|thread| {
        let status = thread.status().ok()?;
        Some(ThreadState {
            id: thread.tid,
            is_busy: status.state.starts_with(['R', 'D']),
            is_suspended: status.state.starts_with(['T', 'Z']),
            sleep_count: status.voluntary_ctxt_switches,
        })
    })
}

pub fn exists(thread: i32) -> bool {
    ProcDir::new(thread).is_ok()
}

/// The system call that a thread sleeps in.
pub struct BlockingCall {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

impl BlockingCall {
    pub fn read(thread: i32) -> Option<Self> {
        let line = std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let mut arguments = [0; 6];
        for argument in &mut arguments {
            *argument = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
        }
        Some(Self { number, arguments })
    }
}
