//! Processes, known by pid and start time so that a recycled pid is never mistaken.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    /// In clock ticks since boot.
    pub started: u64,
    pub parent: i32,
    pub session: i32,
    pub is_suspended: bool,
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        (self.pid, self.started) == (other.pid, other.started)
    }
}

impl Process {
    /// The live process with this pid.
    pub fn find(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name before it may hold anything, parentheses included.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let (state, threads) = (*fields.first()?, *fields.get(17)?);
        (!matches!(state, "Z" | "X") || threads != "1").then_some(Self {
            pid,
            started: fields.get(19)?.parse().ok()?,
            parent: fields[1].parse().ok()?,
            session: fields[3].parse().ok()?,
            is_suspended: state == "T",
        })
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid) == Some(*self)
    }

    pub fn signal(&self, signal: Signal) {
        if self.is_alive() {
            let _ = kill(Pid::from_raw(self.pid), signal);
        }
    }

    pub fn has_variable(&self, assignment: &[u8]) -> bool {
        fs::read(format!("/proc/{}/environ", self.pid))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(|one| one == assignment))
    }
}

/// The processes that `is_root` picks, and all their descendants. Never the agent itself.
pub fn family(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all = pids.filter(|&pid: &i32| pid > 1 && pid.unsigned_abs() != std::process::id()).filter_map(Process::find);
    let (mut found, mut rest): (Vec<Process>, Vec<Process>) = all.partition(is_root);
    let mut newest: std::collections::HashSet<i32> = found.iter().map(|process| process.pid).collect();
    while !newest.is_empty() {
        let children: Vec<Process> = rest.extract_if(.., |process| newest.contains(&process.parent)).collect();
        newest = children.iter().map(|process| process.pid).collect();
        found.extend(children);
    }
    found
}
