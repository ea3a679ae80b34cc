//! Processes, known by pid and start time so that a recycled pid is never mistaken.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};

use crate::{Context, Result};

/// The unit of the times in /proc.
const TICK: Duration = Duration::from_millis(10);
/// The kernel's flag for a process that has begun to exit.
const PF_EXITING: u32 = 0x4;
/// What the kernel appends to the path of an open file that has been deleted.
pub const DELETED_SUFFIX: &[u8] = b" (deleted)";

// The places of fields in /proc/PID/stat, counted from the one after the name.
const STAT_STATE: usize = 0;
const STAT_PARENT: usize = 1;
const STAT_SESSION: usize = 3;
const STAT_FLAGS: usize = 6;
const STAT_THREADS: usize = 17;
const STAT_START_TIME: usize = 19;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    /// In clock ticks since boot.
    pub start_ticks: u64,
    pub parent: i32,
    pub session: i32,
    pub is_suspended: bool,
    is_exiting: bool,
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        self.pid == other.pid && self.start_ticks == other.start_ticks
    }
}

impl Process {
    /// The live process with this pid.
    pub fn find(pid: i32) -> Option<Self> {
        Self::from_stat(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    /// The agent itself.
    pub fn current() -> Option<Self> {
        Self::find(std::process::id().cast_signed())
    }

    fn from_stat(pid: i32, stat: &[u8]) -> Option<Self> {
        // The name may hold anything, parentheses included.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<&str> = str::from_utf8(after_name)
            .ok()?
            .split_whitespace()
            .collect();
        let state = *fields.get(STAT_STATE)?;
        let threads: u32 = fields.get(STAT_THREADS)?.parse().ok()?;
        let flags: u32 = fields.get(STAT_FLAGS)?.parse().ok()?;
        // A zombie with several threads still runs. One that is being reaped has none.
        if matches!(state, "Z" | "X") && threads <= 1 {
            return None;
        }
        Some(Self {
            pid,
            start_ticks: fields.get(STAT_START_TIME)?.parse().ok()?,
            parent: fields.get(STAT_PARENT)?.parse().ok()?,
            session: fields.get(STAT_SESSION)?.parse().ok()?,
            is_suspended: state == "T",
            is_exiting: flags & PF_EXITING != 0 && state != "Z",
        })
    }

    /// An entry of its directory in /proc.
    pub fn proc_path(&self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.pid).into()
    }

    /// Its command line.
    pub fn args(&self) -> Vec<OsString> {
        let bytes = fs::read(self.proc_path("cmdline")).unwrap_or_default();
        let words = bytes.split(|&byte| byte == 0);
        words.map(|word| OsStr::from_bytes(word).into()).collect()
    }

    /// Whether it is in the control group or below it, in any hierarchy.
    pub fn is_in_control_group(&self, group: &Path) -> bool {
        let text = fs::read_to_string(self.proc_path("cgroup")).unwrap_or_default();
        let mut paths = text.lines().filter_map(|line| line.splitn(3, ':').nth(2));
        paths.any(|path| Path::new(path).starts_with(group))
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid) == Some(*self)
    }

    /// Whether it has ended or begun to exit by now.
    fn is_ending(&self) -> bool {
        Self::find(self.pid).is_none_or(|now| now != *self || now.is_exiting)
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid)
            && self.is_alive()
        {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn age(&self) -> Option<Duration> {
        let text = fs::read_to_string("/proc/uptime").ok()?;
        let seconds: f64 = text.split(' ').next()?.parse().ok()?;
        let uptime = Duration::try_from_secs_f64(seconds).ok()?;
        Some(uptime.saturating_sub(TICK.mul_f64(self.start_ticks as f64)))
    }

    /// Its real user. The owner of its directory in /proc will not do: after a change of user, that
    /// is root.
    pub fn user(&self) -> Option<u32> {
        let bytes = fs::read(self.proc_path("status")).ok()?;
        let status = String::from_utf8_lossy(&bytes);
        let (_, uids) = status.split_once("\nUid:")?;
        uids.split_whitespace().next()?.parse().ok()
    }

    /// Whether it executes the program, an older build of it, or an interpreter that was given it.
    pub fn runs(&self, program: &Path) -> bool {
        is_same_file(&self.proc_path("exe"), program)
            || self.runs_replaced_build(program)
            || self.interprets(program)
    }

    fn runs_replaced_build(&self, program: &Path) -> bool {
        let Ok(real_path) = program.canonicalize() else {
            return false;
        };
        let Ok(executable) = fs::read_link(self.proc_path("exe")) else {
            return false;
        };
        let deleted_path = executable
            .as_os_str()
            .as_bytes()
            .strip_suffix(DELETED_SUFFIX);
        deleted_path == Some(real_path.as_os_str().as_bytes())
    }

    fn interprets(&self, script: &Path) -> bool {
        let command_line = fs::read(self.proc_path("cmdline")).unwrap_or_default();
        // A `#!` line can put one option before the script.
        let mut arguments = command_line.split(|&byte| byte == 0).skip(1).take(2);
        arguments.any(|argument| {
            Path::new(OsStr::from_bytes(argument)).file_name() == script.file_name()
        })
    }

    /// Whether its environment has this `NAME=VALUE`.
    pub fn has_variable(&self, assignment: &[u8]) -> bool {
        self.any_variable(|entry| entry == assignment)
    }

    fn any_variable(&self, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        let Ok(environment) = fs::read(self.proc_path("environ")) else {
            return false;
        };
        environment.split(|&byte| byte == 0).any(is_wanted)
    }
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    match (left.metadata(), right.metadata()) {
        (Ok(left), Ok(right)) => left.dev() == right.dev() && left.ino() == right.ino(),
        _ => false,
    }
}

/// While this lives, a descendant that loses its parent becomes the agent's child, and so cannot
/// slip away.
pub struct Subreaper {
    /// The variable with which every daemon is launched.
    marker_variable: &'static str,
    /// Its `NAME=VALUE` in the daemon that is being launched.
    own_marker: Vec<u8>,
    /// The setting is the whole process's, so threads take turns.
    _guard: MutexGuard<'static, ()>,
}

impl Subreaper {
    pub fn enable(marker_variable: &'static str, own_marker: Vec<u8>) -> io::Result<Self> {
        static LOCK: Mutex<()> = Mutex::new(());
        let guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        set_child_subreaper(Some(getpid()))?;
        Ok(Self {
            marker_variable,
            own_marker,
            _guard: guard,
        })
    }

    /// The oldest live child of those that started at `since_ticks` or later, but no mere command
    /// and no other daemon.
    pub fn oldest_orphan(&self, since_ticks: u64) -> Option<Process> {
        let agent = Process::current()?;
        let is_orphan = |process: &Process| {
            process.parent == agent.pid
                && process.start_ticks >= since_ticks
                && process.session != agent.session
                && !self.is_of_other_daemon(process)
        };
        // One that forks and ends during a search can hide its child from that search.
        for _ in 0..3 {
            let orphans = find_with_descendants(is_orphan)
                .into_iter()
                .filter(is_orphan);
            if let Some(oldest) = oldest_lasting(orphans) {
                return Some(oldest);
            }
        }
        None
    }

    fn is_of_other_daemon(&self, process: &Process) -> bool {
        let variable = self.marker_variable.as_bytes();
        process.any_variable(|entry| entry.starts_with(variable) && entry != self.own_marker)
    }
}

/// A process that is ending comes last: it shows no variables, so it may be another daemon's.
fn oldest_lasting(processes: impl Iterator<Item = Process>) -> Option<Process> {
    processes.min_by_key(|process| (process.is_ending(), process.start_ticks))
}

impl Drop for Subreaper {
    fn drop(&mut self) {
        let _ = set_child_subreaper(None);
    }
}

/// Every live process but init and the agent itself.
pub fn list_others() -> Vec<Process> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    let own_pid = std::process::id().cast_signed();
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| pid > 1 && pid != own_pid)
        .filter_map(Process::find)
        .collect()
}

/// The processes that `is_root` picks, and all their descendants. Never the agent itself.
pub fn find_with_descendants(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut rest): (Vec<Process>, Vec<Process>) =
        list_others().into_iter().partition(is_root);
    let mut parents: HashSet<i32> = found.iter().map(|process| process.pid).collect();
    while !parents.is_empty() {
        let children: Vec<Process> = rest
            .extract_if(.., |process| parents.contains(&process.parent))
            .collect();
        parents = children.iter().map(|process| process.pid).collect();
        found.extend(children);
    }
    found
}

/// Kills what `find_tree` finds until that is nothing. It is given what it found last, since a
/// process that has lost its parent may no longer look like one of the tree.
pub fn kill_tree(
    cx: &Context,
    awaited: &str,
    mut tree: Vec<Process>,
    find_tree: impl Fn(&[Process]) -> Vec<Process>,
) -> Result {
    cx.wait_until(awaited, || {
        tree = find_tree(&tree);
        for process in &tree {
            process.signal(Signal::KILL);
        }
        Ok(tree.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::{Process, oldest_lasting};

    #[test]
    fn a_process_that_ends_during_the_search_is_chosen_only_if_there_is_no_other() {
        let sleeper = || {
            std::process::Command::new("sleep")
                .arg("100")
                .spawn()
                .unwrap()
        };
        let mut first = sleeper();
        let mut second = sleeper();
        let older = Process::find(first.id().cast_signed()).unwrap();
        let younger = Process::find(second.id().cast_signed()).unwrap();

        let while_both_live = oldest_lasting([older, younger].into_iter());
        first.kill().unwrap();
        first.wait().unwrap();
        let once_the_older_has_ended = oldest_lasting([older, younger].into_iter());
        second.kill().unwrap();
        second.wait().unwrap();

        assert_eq!(while_both_live, Some(older));
        assert_eq!(once_the_older_has_ended, Some(younger));
        assert_eq!(oldest_lasting([older].into_iter()), Some(older));
    }

    #[test]
    fn a_process_is_exiting_by_its_flag_unless_only_its_main_thread_has_returned() {
        let is_exiting = |state: &str, flags: u32, threads: u32| {
            let stat =
                format!("9 (a) {state} 1 9 9 0 -1 {flags} 0 0 0 0 0 0 0 0 20 0 {threads} 0 77 0");
            Process::from_stat(9, stat.as_bytes()).unwrap().is_exiting
        };
        assert!(!is_exiting("R", 0x40_0000, 1));
        assert!(is_exiting("R", 0x40_040c, 1));
        assert!(!is_exiting("Z", 0x40_000c, 2));
    }

    #[test]
    fn a_process_that_has_ended_stays_gone_while_it_is_reaped() {
        let is_alive = |state, threads| {
            let stat =
                format!("9 (a) b) {state} 1 9 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 77 0");
            Process::from_stat(9, stat.as_bytes()).is_some()
        };
        assert!(is_alive("S", 1));
        assert!(is_alive("Z", 2));
        assert!(!is_alive("Z", 1));
        assert!(!is_alive("Z", 0));
        assert!(!is_alive("X", 0));
    }
}
