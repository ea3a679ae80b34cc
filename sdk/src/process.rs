//! Processes, known by pid and start time so that a recycled pid is never mistaken.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};

/// The unit of the times in /proc.
const TICK: Duration = Duration::from_millis(10);
/// The kernel's flag for a process that has begun to exit.
const PF_EXITING: u32 = 0x4;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    /// In clock ticks since boot.
    pub started: u64,
    pub parent: i32,
    pub session: i32,
    pub is_suspended: bool,
    is_exiting: bool,
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        (self.pid, self.started) == (other.pid, other.started)
    }
}

impl Process {
    /// The live process with this pid.
    pub fn find(pid: i32) -> Option<Self> {
        Self::from_stat(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    fn from_stat(pid: i32, stat: &[u8]) -> Option<Self> {
        // The name before it may hold anything, parentheses included.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let (state, threads): (&str, u32) = (fields.first()?, fields.get(17)?.parse().ok()?);
        let flags: u32 = fields.get(6)?.parse().ok()?;
        // A zombie with several threads still runs. One that is being reaped has none.
        (!matches!(state, "Z" | "X") || threads > 1).then_some(Self {
            pid,
            started: fields.get(19)?.parse().ok()?,
            parent: fields[1].parse().ok()?,
            session: fields[3].parse().ok()?,
            is_suspended: state == "T",
            is_exiting: flags & PF_EXITING != 0 && state != "Z",
        })
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid) == Some(*self)
    }

    /// Whether it has ended or begun to exit by now.
    fn is_ending(&self) -> bool {
        Self::find(self.pid).is_none_or(|now| now != *self || now.is_exiting)
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid).filter(|_| self.is_alive()) {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn age(&self) -> Option<Duration> {
        let uptime: f64 = fs::read_to_string("/proc/uptime")
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok()?;
        Some(
            Duration::try_from_secs_f64(uptime)
                .ok()?
                .saturating_sub(TICK.mul_f64(self.started as f64)),
        )
    }

    /// Its real user. The owner of its directory in /proc will not do: after a change of user, that is root.
    pub fn user(&self) -> Option<u32> {
        let status = fs::read(format!("/proc/{}/status", self.pid)).ok()?;
        String::from_utf8_lossy(&status)
            .split_once("\nUid:")?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    }

    /// Whether it executes the program, an older build of it, or an interpreter that was given it.
    pub fn runs(&self, program: &Path) -> bool {
        let link = format!("/proc/{}/exe", self.pid);
        let file = |path: &Path| path.metadata().ok().map(|facts| (facts.dev(), facts.ino()));
        let is_older_build = || {
            let replaced = program
                .canonicalize()
                .map(|path| [path.as_os_str().as_bytes(), b" (deleted)"].concat());
            fs::read_link(&link).is_ok_and(|path| {
                replaced.is_ok_and(|replaced| path.as_os_str().as_bytes() == replaced)
            })
        };
        let is_script = || {
            let line = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
            let mut words = line.split(|&byte| byte == 0).skip(1).take(2);
            words.any(|word| {
                Path::new(std::ffi::OsStr::from_bytes(word)).file_name() == program.file_name()
            })
        };
        file(link.as_ref()).is_some_and(|own| Some(own) == file(program))
            || is_older_build()
            || is_script()
    }

    pub fn has_variable(&self, assignment: &[u8]) -> bool {
        self.any_variable(|one| one == assignment)
    }

    fn any_variable(&self, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        fs::read(format!("/proc/{}/environ", self.pid))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(is_wanted))
    }
}

/// While this lives, a descendant that loses its parent becomes the agent's child, and so cannot slip away.
pub struct Orphans {
    variable: &'static str,
    mark: Vec<u8>,
    /// The setting is the whole process's, so threads take turns.
    _turn: MutexGuard<'static, ()>,
}

impl Orphans {
    /// Every daemon is launched with `variable`, and the one in question has it as in `mark`.
    pub fn collect(variable: &'static str, mark: Vec<u8>) -> std::io::Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        set_child_subreaper(Some(getpid()))?;
        Ok(Self {
            variable,
            mark,
            _turn,
        })
    }

    /// The oldest live child of those that started at `since` or later, but no mere command and no other daemon.
    pub fn oldest(&self, since: u64) -> Option<Process> {
        let own_session = Process::find(std::process::id().cast_signed())?.session;
        let is_child = |process: &Process| {
            process.parent.unsigned_abs() == std::process::id()
                && process.started >= since
                && process.session != own_session
                && !process.any_variable(|one| {
                    one.starts_with(self.variable.as_bytes()) && one != self.mark
                })
        };
        // One that forks and ends during a search can hide its child from that search.
        (0..3).find_map(|_| oldest_lasting(family(is_child).into_iter().filter(is_child)))
    }
}

/// A process that is ending comes last: it shows no variables, so it may be another daemon's.
fn oldest_lasting(processes: impl Iterator<Item = Process>) -> Option<Process> {
    processes.min_by_key(|process| (process.is_ending(), process.started))
}

impl Drop for Orphans {
    fn drop(&mut self) {
        let _ = set_child_subreaper(None);
    }
}

/// The processes that `is_root` picks, and all their descendants. Never the agent itself.
pub fn family(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all = pids
        .filter(|&pid: &i32| pid > 1 && pid.unsigned_abs() != std::process::id())
        .filter_map(Process::find);
    let (mut found, mut rest): (Vec<Process>, Vec<Process>) = all.partition(is_root);
    let mut newest: std::collections::HashSet<i32> =
        found.iter().map(|process| process.pid).collect();
    while !newest.is_empty() {
        let children: Vec<Process> = rest
            .extract_if(.., |process| newest.contains(&process.parent))
            .collect();
        newest = children.iter().map(|process| process.pid).collect();
        found.extend(children);
    }
    found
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
        first.kill().and_then(|()| first.wait()).unwrap();
        let once_the_older_has_ended = oldest_lasting([older, younger].into_iter());
        second.kill().and_then(|()| second.wait()).unwrap();

        assert_eq!(while_both_live, Some(older));
        assert_eq!(once_the_older_has_ended, Some(younger));
        assert_eq!(oldest_lasting([older].into_iter()), Some(older));
    }

    #[test]
    fn a_process_is_exiting_by_its_flag_unless_only_its_main_thread_has_returned() {
        let is_exiting = |(state, flags, threads)| {
            let stat =
                format!("9 (a) {state} 1 9 9 0 -1 {flags} 0 0 0 0 0 0 0 0 20 0 {threads} 0 77 0");
            Process::from_stat(9, stat.as_bytes()).unwrap().is_exiting
        };
        let seen = [
            ("R", 0x40_0000, 1),
            ("R", 0x40_040c, 1),
            ("Z", 0x40_000c, 2),
        ]
        .map(is_exiting);
        assert_eq!(seen, [false, true, false]);
    }

    #[test]
    fn a_process_that_has_ended_stays_gone_while_it_is_reaped() {
        let is_alive = |state, threads| {
            let stat =
                format!("9 (a) b) {state} 1 9 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 77 0");
            Process::from_stat(9, stat.as_bytes()).is_some()
        };
        let seen = [("S", 1), ("Z", 2), ("Z", 1), ("Z", 0), ("X", 0)]
            .map(|(state, threads)| is_alive(state, threads));
        assert_eq!(seen, [true, true, false, false, false]);
    }
}
