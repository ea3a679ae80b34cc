//! A sandbox in which an agent is at work: what it has started and written there, seen without asking it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use ocfkit_mocks::Mocks;
use ocfkit_sandbox::{
    Exec, FileKind, FileStamp, Files, ObjectKind, Process, Sandbox, SandboxFacts, Termination,
    systemd,
};
use ocfkit_source::text::is_log;
use rustix::process::Signal;

/// The program name under which ocfkit idles, as an innocent process.
pub const BYSTANDER: &str = "bystander";
/// A process that outlives this is a service, not a passing helper.
pub const LASTING: Duration = Duration::from_secs(6);
/// The working directory of Pacemaker's daemons.
pub(super) const CORES: &str = "/var/lib/pacemaker/cores";
pub(super) const LOG: &str = "log/pacemaker.log";
const WRITER_POLL: Duration = Duration::from_millis(250);
const MAX_PID_FILE_BYTES: u64 = 4096;
const KEPT_LOG_BYTES: u64 = 8 << 10;

/// What a running resource consists of, and so how it can be made to die.
#[derive(Clone, Copy, PartialEq)]
pub enum ResourceKind {
    Processes,
    /// No process, but files whose loss monitor notices.
    Files,
    /// No process, but what the kernel holds: mounts, devices, exports or parts of the network.
    KernelState,
    Unknown,
}

pub struct PidFile {
    pub path: PathBuf,
    pub text: String,
    pub pid: i32,
}

pub struct Machine<'a> {
    pub sandbox: Sandbox,
    pub facts: &'a SandboxFacts,
    pub(super) mocks: Mocks<'a>,
    /// Where agents run.
    pub(super) cwd: PathBuf,
    /// Processes that are not the agent's.
    strangers: Vec<Process>,
    files_at_first: Files,
    files: Files,
    log_read: u64,
}

impl<'a> Machine<'a> {
    /// Whatever the sandbox holds by now is not the agent's.
    pub(super) fn new(
        mut sandbox: Sandbox,
        facts: &'a SandboxFacts,
        mocks: Mocks<'a>,
    ) -> Result<Self> {
        let files = sandbox.files()?;
        let strangers = sandbox.settle()?;
        let cwd = if facts.confined && sandbox.kind(CORES.as_ref())?.is_some() {
            CORES
        } else {
            "/"
        }
        .into();
        Ok(Self {
            sandbox,
            facts,
            mocks,
            cwd,
            strangers,
            files_at_first: files.clone(),
            files,
            log_read: 0,
        })
    }

    /// Whatever has been written by now is not the agent's.
    pub(super) fn disown_files(&mut self) -> Result<()> {
        self.files = self.sandbox.files()?;
        self.files_at_first = self.files.clone();
        Ok(())
    }

    pub fn was_mock_asked(&self, number: usize) -> bool {
        self.mocks.was_asked(number)
    }

    /// Watches the agent's processes until they have ended or are lasting, and names a file that they write meanwhile.
    ///
    /// A last line in a log does not count.
    pub fn late_write(&mut self) -> Result<Option<String>> {
        let mut logged = BTreeSet::new();
        let began = Instant::now();
        while began.elapsed() < LASTING {
            let processes = self.service()?;
            let mut written = self.news()?.0;
            written.retain(|path| {
                self.files
                    .get(path)
                    .is_some_and(|stamp| stamp.kind == FileKind::File)
            });
            let late = written
                .into_iter()
                .find(|path| !is_log(path) || !logged.insert(path.clone()));
            if late.is_some() || processes.is_empty() {
                return Ok(late);
            }
            self.sandbox.outlive(&processes, WRITER_POLL)?;
        }
        Ok(None)
    }

    /// Runs a standard utility beside the agent, and says whether it succeeded.
    pub fn utility(&mut self, program: &str, args: &[&str]) -> Result<bool> {
        Ok(self
            .sandbox
            .exec(Exec::new(program, args, Duration::from_secs(60)).ours())?
            .ending
            == Termination::Exited(0))
    }

    /// Those of the processes that do not end by themselves.
    pub fn lasting(&mut self, processes: &[Process]) -> Result<Vec<Process>> {
        self.sandbox.outlive(processes, LASTING)
    }

    /// Whether ocfkit itself, or its systemd, keeps this path.
    pub fn is_ours(&self, path: &str) -> bool {
        ["log", "cluster", "bin", "dir.kept", "lines", "mocks"]
            .iter()
            .any(|name| Path::new(path).starts_with(self.facts.work_dir.join(name)))
            || (self.facts.equipment.systemd && systemd::keeps(path.as_ref()))
    }

    /// The paths that changed since this was last asked, and what the log gained.
    pub(super) fn news(&mut self) -> Result<(Vec<String>, String)> {
        let now = self.sandbox.files()?;
        let changed = now.iter().filter(|(path, stamp)| {
            stamp.kind != FileKind::Dir && self.files.get(*path) != Some(stamp)
        });
        let gone = self
            .files
            .iter()
            .filter(|(path, _)| !now.contains_key(*path));
        let touched = changed
            .chain(gone)
            .map(|(path, _)| path.clone())
            .filter(|path| !self.is_ours(path))
            .collect();
        let log_path = self.facts.work_dir.join(LOG);
        let length = now
            .get(&*log_path.to_string_lossy())
            .map_or(0, |stamp| stamp.size);
        let from = self.log_read.max(length.saturating_sub(KEPT_LOG_BYTES));
        let log = if length > from {
            self.sandbox.read(&log_path, from, length - from)?
        } else {
            String::new()
        };
        (self.files, self.log_read) = (now, length);
        Ok((touched, log))
    }

    /// The live processes that the agent started.
    pub fn service(&mut self) -> Result<Vec<Process>> {
        let all = self.sandbox.processes()?;
        Ok(self.without_strangers(all))
    }

    /// The same, once none of them has work to do.
    pub fn settled_service(&mut self) -> Result<Vec<Process>> {
        let all = self.sandbox.settle()?;
        Ok(self.without_strangers(all))
    }

    /// Those of the processes that were not just about to end.
    pub fn remaining(&mut self, processes: &[Process]) -> Result<Vec<Process>> {
        let mut remaining = self.settled_service()?;
        remaining.retain(|process| processes.contains(process));
        Ok(remaining)
    }

    fn without_strangers(&mut self, mut all: Vec<Process>) -> Vec<Process> {
        // Parents are listed before their children.
        for process in &all {
            if !self.strangers.contains(process)
                && self
                    .strangers
                    .iter()
                    .any(|stranger| stranger.pid == process.parent)
            {
                self.strangers.push(process.clone());
            }
        }
        all.retain(|process| !self.strangers.contains(process));
        all
    }

    /// Suspends every process that the agent started, and says how many there were.
    pub(super) fn freeze_service(&mut self) -> Result<usize> {
        let first = self.settled_service()?;
        anyhow::ensure!(!first.is_empty(), "there is no process to freeze");
        self.sandbox.signal(&first, Signal::STOP)?;
        // A child may have been forked in the meantime.
        let all = self.settled_service()?;
        self.sandbox.signal(&all, Signal::STOP).map(|()| all.len())
    }

    /// Kills every process that the agent started, and says how many there were.
    pub fn kill_service(&mut self) -> Result<usize> {
        let first = self.settled_service()?;
        let mut alive = first.clone();
        for _ in 0..100 {
            if alive.is_empty() {
                break;
            }
            // Stopped first, none of them can react to the death of another.
            self.sandbox.signal(&alive, Signal::STOP)?;
            self.sandbox.signal(&alive, Signal::KILL)?;
            alive = self.settled_service()?;
        }
        Ok(first.len())
    }

    /// What the agent has written in this session and is still there, without directories.
    pub fn written_files(&mut self) -> Result<Vec<(String, u64)>> {
        let files = self.sandbox.files()?.into_iter();
        let written = files.filter(|(path, stamp)| {
            matches!(stamp.kind, FileKind::File | FileKind::Other) && self.is_new(path, stamp)
        });
        Ok(written.map(|(path, stamp)| (path, stamp.size)).collect())
    }

    /// The paths that had been written when `news` last looked, without directories.
    pub(super) fn written(&self) -> impl Iterator<Item = &String> {
        self.files
            .iter()
            .filter(|(path, stamp)| stamp.kind != FileKind::Dir && self.is_new(path, stamp))
            .map(|it| it.0)
    }

    fn is_new(&self, path: &str, stamp: &FileStamp) -> bool {
        self.files_at_first.get(path) != Some(stamp) && !self.is_ours(path)
    }

    /// Counts the processes that are not among `before` as strangers, and returns them.
    pub(super) fn estrange(&mut self, before: &[Process]) -> Result<Vec<Process>> {
        let mut new = self.settled_service()?;
        new.retain(|process| {
            !before.contains(process) && !before.iter().any(|it| it.pid == process.parent)
        });
        self.strangers.extend(new.iter().cloned());
        Ok(new)
    }

    pub fn remove_new_files(&mut self) -> Result<usize> {
        let mut written = self.written_files()?;
        // The sandbox shows the host's files, and one of those that was changed is not the agent's own.
        written.retain(|(path, _)| {
            !self.files_at_first.contains_key(path)
                && (!self.facts.confined || path.starts_with("/run/") || !Path::new(path).exists())
        });
        written
            .iter()
            .try_for_each(|(path, _)| self.sandbox.remove(path.as_ref()))?;
        Ok(written.len())
    }

    /// The files that begin with the pid of one of the agent's processes.
    pub fn pid_files(&mut self) -> Result<Vec<PidFile>> {
        let processes = self.settled_service()?;
        let mut found = Vec::new();
        for (path, _) in self
            .written_files()?
            .into_iter()
            .filter(|(_, size)| (1..MAX_PID_FILE_BYTES).contains(size))
        {
            let text = self.sandbox.read(path.as_ref(), 0, MAX_PID_FILE_BYTES)?;
            let first: Option<i32> = text
                .split_whitespace()
                .next()
                .and_then(|word| word.parse().ok());
            if let Some(pid) =
                first.filter(|pid| processes.iter().any(|process| process.pid == *pid))
            {
                found.push(PidFile {
                    path: path.into(),
                    text,
                    pid,
                });
            }
        }
        Ok(found)
    }

    /// The TCP ports on which something listens.
    pub fn ports(&mut self) -> Result<BTreeSet<u16>> {
        let sockets = self
            .sandbox
            .holdings(Vec::new())?
            .into_iter()
            .filter(|it| it.sort == ObjectKind::Socket);
        Ok(sockets
            .filter_map(|it| it.name.strip_prefix("TCP ")?.parse().ok())
            .collect())
    }

    /// Starts a process that has nothing to do with the resource.
    pub fn bystander(&mut self) -> Result<Process> {
        let exec = Exec::new(
            self.facts.work_dir.join("bin").join(BYSTANDER),
            &[],
            Duration::MAX,
        );
        let pid = self.sandbox.spawn(exec, "/dev/null".as_ref())?;
        let Some(process) = self
            .sandbox
            .settle()?
            .into_iter()
            .find(|process| process.pid == pid)
        else {
            bail!("the bystander did not start")
        };
        self.strangers.push(process.clone());
        Ok(process)
    }

    /// The processes that are not the agent's.
    pub fn strangers(&self) -> &[Process] {
        &self.strangers
    }
}
