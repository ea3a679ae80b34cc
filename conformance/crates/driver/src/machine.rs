//! A sandbox in which an agent is at work: the processes that it has started there, and the files
//! that it has written.

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use ocfkit_mocks::Mocks;
use ocfkit_sandbox::{
    Exec, FileKind, FileStamp, HostObject, PRELOAD_LIST, Process, Sandbox, SandboxFacts,
    Termination, WrittenFiles, systemd,
};
use ocfkit_source::text::is_log;
use rustix::process::Signal;

use crate::provision::{BYSTANDER, CORES_DIR, LOG_FILE};

/// A process that outlives this is a service, not a passing helper.
pub const MAX_HELPER_LIFETIME: Duration = Duration::from_secs(6);
const LATE_WRITE_POLL: Duration = Duration::from_millis(250);
const UTILITY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PID_FILE_BYTES: u64 = 4096;
const KEPT_LOG_BYTES: u64 = 8 << 10;
/// A service may fork while it is being killed.
const MAX_KILL_ROUNDS: usize = 100;
/// The parts of the work directory that are ocfkit's own.
const INTERNAL_DIRS: [&str; 6] = ["log", "cluster", "bin", "dir.kept", "lines", "mocks"];

/// A file that the agent has written.
pub struct WrittenFile {
    pub path: String,
    pub size: u64,
}

/// A file that begins with the pid of one of the agent's processes.
pub struct PidFile {
    pub path: PathBuf,
    pub text: String,
    pub pid: i32,
}

/// What has happened to the files since they were last looked at.
pub struct FileChanges {
    /// Those that were written or removed.
    pub paths: Vec<String>,
    /// The end of what Pacemaker's log has gained.
    pub new_log_text: String,
}

/// A sandbox that knows which of its processes and files are the agent's.
pub struct Machine {
    pub sandbox: Sandbox,
    pub facts: SandboxFacts,
    pub(crate) mocks: Mocks,
    pub(crate) agent_cwd: PathBuf,
    /// Processes that are not the agent's.
    known_foreign_processes: Vec<Process>,
    initial_files: WrittenFiles,
    /// As they were when last looked at.
    latest_files: WrittenFiles,
    log_bytes_read: u64,
}

impl Machine {
    /// Whatever the sandbox holds by now is not the agent's.
    pub(crate) fn new(mut sandbox: Sandbox, facts: &SandboxFacts, mocks: Mocks) -> Result<Self> {
        let files = sandbox.written_files()?;
        let known_foreign_processes = sandbox.wait_until_idle()?;
        let has_cores_dir = facts.confined && sandbox.file_kind(CORES_DIR.as_ref())?.is_some();
        let agent_cwd = if has_cores_dir { CORES_DIR } else { "/" };
        Ok(Self {
            sandbox,
            facts: facts.clone(),
            mocks,
            agent_cwd: agent_cwd.into(),
            known_foreign_processes,
            initial_files: files.clone(),
            latest_files: files,
            log_bytes_read: 0,
        })
    }

    /// Returns a value that owns the sandbox from now on. This one is then of no more use.
    pub(crate) fn hand_over(&mut self) -> Self {
        Self {
            sandbox: self.sandbox.hand_over(),
            facts: self.facts.clone(),
            mocks: replace(&mut self.mocks, Mocks::new(&self.facts)),
            agent_cwd: take(&mut self.agent_cwd),
            known_foreign_processes: take(&mut self.known_foreign_processes),
            initial_files: take(&mut self.initial_files),
            latest_files: take(&mut self.latest_files),
            log_bytes_read: self.log_bytes_read,
        }
    }

    pub fn was_mock_called(&self, number: usize) -> bool {
        self.mocks.has_answered(number)
    }

    /// Runs a standard utility beside the agent, and says whether it succeeded.
    pub fn run_utility(&mut self, program: &str, args: &[&str]) -> Result<bool> {
        let exec = Exec::new(program, args, UTILITY_TIMEOUT).internal();
        let execution = self.sandbox.exec(exec)?;
        Ok(execution.termination == Termination::Exited(0))
    }

    /// The TCP ports on which something listens.
    pub fn listening_ports(&mut self) -> Result<BTreeSet<u16>> {
        let objects = self.sandbox.host_objects(Vec::new())?;
        Ok(objects.iter().filter_map(HostObject::tcp_port).collect())
    }
}

/// Processes.
impl Machine {
    /// The live processes that the agent started.
    pub fn agent_processes(&mut self) -> Result<Vec<Process>> {
        let processes = self.sandbox.processes()?;
        Ok(self.without_foreign(processes))
    }

    /// The live processes that the agent started, once none of them has work to do.
    pub fn settled_processes(&mut self) -> Result<Vec<Process>> {
        let processes = self.sandbox.wait_until_idle()?;
        Ok(self.without_foreign(processes))
    }

    /// Those of the processes that were not just about to end.
    pub fn remaining_processes(&mut self, processes: &[Process]) -> Result<Vec<Process>> {
        let mut remaining = self.settled_processes()?;
        remaining.retain(|process| processes.contains(process));
        Ok(remaining)
    }

    /// Waits for the processes to end, and returns those that do not.
    pub fn lasting_processes(&mut self, processes: &[Process]) -> Result<Vec<Process>> {
        let wait = self.sandbox.wait_for_exit(processes, MAX_HELPER_LIFETIME)?;
        Ok(wait.survivors)
    }

    /// Waits until the agent's processes have ended, or count as a service.
    pub fn wait_for_helpers(&mut self) -> Result<()> {
        let processes = self.agent_processes()?;
        self.lasting_processes(&processes)?;
        Ok(())
    }

    /// The processes that are not the agent's.
    pub fn foreign_processes(&self) -> &[Process] {
        &self.known_foreign_processes
    }

    /// Also notes that the children of foreign processes are foreign.
    fn without_foreign(&mut self, mut processes: Vec<Process>) -> Vec<Process> {
        let foreign = &mut self.known_foreign_processes;
        // Parents are listed before their children.
        for process in &processes {
            if !foreign.contains(process) && has_parent_among(process, foreign) {
                foreign.push(process.clone());
            }
        }
        processes.retain(|process| !foreign.contains(process));
        processes
    }

    /// Counts as foreign the new processes that none of `before` has started, and returns them.
    pub(crate) fn disown_new_processes(&mut self, before: &[Process]) -> Result<Vec<Process>> {
        let mut started = self.settled_processes()?;
        started.retain(|process| !before.contains(process) && !has_parent_among(process, before));
        self.known_foreign_processes.extend_from_slice(&started);
        Ok(started)
    }

    /// Starts a process that has nothing to do with the resource.
    pub fn start_bystander(&mut self) -> Result<Process> {
        let program = self.facts.work_dir.join("bin").join(BYSTANDER);
        let exec = Exec::new(program, &[], Duration::MAX);
        let pid = self.sandbox.spawn(exec, "/dev/null".as_ref())?;
        let processes = self.sandbox.wait_until_idle()?;
        let bystander = processes
            .into_iter()
            .find(|process| process.pid == pid)
            .context("the bystander did not start")?;
        self.known_foreign_processes.push(bystander.clone());
        Ok(bystander)
    }

    /// Suspends every process that the agent started, and says how many there were.
    pub(crate) fn freeze_service(&mut self) -> Result<usize> {
        let processes = self.settled_processes()?;
        ensure!(!processes.is_empty(), "there is no process to freeze");
        self.sandbox.signal(&processes, Signal::STOP)?;
        // A child may have been forked in the meantime.
        let processes = self.settled_processes()?;
        self.sandbox.signal(&processes, Signal::STOP)?;
        Ok(processes.len())
    }

    /// Kills every process that the agent started, and says how many there were.
    pub(crate) fn kill_service(&mut self) -> Result<usize> {
        let mut alive = self.settled_processes()?;
        let count = alive.len();
        for _ in 0..MAX_KILL_ROUNDS {
            if alive.is_empty() {
                break;
            }
            // Stopped first, none of them can react to the death of another.
            self.sandbox.signal(&alive, Signal::STOP)?;
            self.sandbox.signal(&alive, Signal::KILL)?;
            alive = self.settled_processes()?;
        }
        Ok(count)
    }
}

fn has_parent_among(process: &Process, others: &[Process]) -> bool {
    others.iter().any(|other| other.pid == process.parent)
}

/// Files.
impl Machine {
    /// Whatever has been written by now is not the agent's.
    pub(crate) fn disown_files(&mut self) -> Result<()> {
        self.latest_files = self.sandbox.written_files()?;
        self.initial_files = self.latest_files.clone();
        Ok(())
    }

    /// Whether ocfkit itself, or its systemd, keeps this path.
    pub fn is_internal_path(&self, path: &str) -> bool {
        let path = Path::new(path);
        let is_in_internal_dir = INTERNAL_DIRS
            .iter()
            .any(|name| path.starts_with(self.facts.work_dir.join(name)));
        is_in_internal_dir
            || path == Path::new(PRELOAD_LIST)
            || (self.facts.equipment.systemd && systemd::is_own_state(path))
    }

    /// Returns what has changed since this was last called.
    pub(crate) fn take_file_changes(&mut self) -> Result<FileChanges> {
        let files = self.sandbox.written_files()?;
        let mut paths = Vec::new();
        for (path, stamp) in &files {
            if stamp.kind != FileKind::Dir && self.latest_files.get(path) != Some(stamp) {
                paths.push(path.clone());
            }
        }
        for path in self.latest_files.keys() {
            if !files.contains_key(path) {
                paths.push(path.clone());
            }
        }
        paths.retain(|path| !self.is_internal_path(path));
        let new_log_text = self.read_new_log_text(&files)?;
        self.latest_files = files;
        Ok(FileChanges {
            paths,
            new_log_text,
        })
    }

    fn read_new_log_text(&mut self, files: &WrittenFiles) -> Result<String> {
        let log_path = self.facts.work_dir.join(LOG_FILE);
        let log_stamp = files.get(&*log_path.to_string_lossy());
        let size = log_stamp.map_or(0, |stamp| stamp.size);
        let start = self.log_bytes_read.max(size.saturating_sub(KEPT_LOG_BYTES));
        let text = if size > start {
            self.sandbox.read(&log_path, start, size - start)?
        } else {
            String::new()
        };
        self.log_bytes_read = size;
        Ok(text)
    }

    /// Watches the agent's processes until they have ended or count as a service, and names a file
    /// that they write meanwhile. One last write to a log does not count.
    pub fn find_late_write(&mut self) -> Result<Option<String>> {
        let mut written_logs = BTreeSet::new();
        let started_at = Instant::now();
        let mut skipped_time = Duration::ZERO;
        loop {
            let is_last_look = started_at.elapsed() + skipped_time >= MAX_HELPER_LIFETIME;
            let processes = self.settled_processes()?;
            for path in self.take_file_changes()?.paths {
                if !self.is_regular_file(&path) {
                    continue;
                }
                if !is_log(&path) || written_logs.contains(&path) {
                    return Ok(Some(path));
                }
                written_logs.insert(path);
            }
            if processes.is_empty() || is_last_look {
                return Ok(None);
            }
            let wait = self.sandbox.wait_for_exit(&processes, LATE_WRITE_POLL)?;
            skipped_time += wait.skipped_time;
        }
    }

    fn is_regular_file(&self, path: &str) -> bool {
        let stamp = self.latest_files.get(path);
        stamp.is_some_and(|stamp| stamp.kind == FileKind::File)
    }

    /// The files that the agent has written and that are still there.
    pub fn written_files(&mut self) -> Result<Vec<WrittenFile>> {
        let mut written = Vec::new();
        for (path, stamp) in self.sandbox.written_files()? {
            let is_file = matches!(stamp.kind, FileKind::File | FileKind::Other);
            if is_file && self.is_written_by_agent(&path, &stamp) {
                written.push(WrittenFile {
                    path,
                    size: stamp.size,
                });
            }
        }
        Ok(written)
    }

    /// The paths that the agent had written when the files were last looked at, without
    /// directories.
    pub(crate) fn known_written_paths(&self) -> impl Iterator<Item = &String> {
        self.latest_files
            .iter()
            .filter(|(_, stamp)| stamp.kind != FileKind::Dir)
            .filter(|(path, stamp)| self.is_written_by_agent(path, stamp))
            .map(|(path, _)| path)
    }

    /// Whether the agent had made no file or directory when they were last looked at.
    pub(crate) fn is_unwritten(&self) -> bool {
        let mut files = self.latest_files.iter();
        !files.any(|(path, stamp)| self.is_written_by_agent(path, stamp))
    }

    /// Whether a file other than a log had changed since then, when they were last looked at.
    pub(crate) fn has_written_since(&self, time: SystemTime) -> bool {
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let since = (time.as_secs() as i64, i64::from(time.subsec_nanos()));
        self.latest_files.iter().any(|(path, stamp)| {
            stamp.changed > since && !is_log(path) && !self.is_internal_path(path)
        })
    }

    fn is_written_by_agent(&self, path: &str, stamp: &FileStamp) -> bool {
        self.initial_files.get(path) != Some(stamp) && !self.is_internal_path(path)
    }

    /// Removes the files that the agent has created, and says how many there were.
    pub(crate) fn remove_new_files(&mut self) -> Result<usize> {
        let mut created = self.written_files()?;
        created.retain(|file| !self.existed_before(&file.path));
        for file in &created {
            self.sandbox.remove(file.path.as_ref())?;
        }
        Ok(created.len())
    }

    fn existed_before(&self, path: &str) -> bool {
        // A sandbox shows the host's files too, except in /run, and lists only those that changed.
        let may_be_from_host = self.facts.confined && !path.starts_with("/run/");
        self.initial_files.contains_key(path) || (may_be_from_host && Path::new(path).exists())
    }

    pub fn find_pid_files(&mut self) -> Result<Vec<PidFile>> {
        let processes = self.settled_processes()?;
        let mut pid_files = Vec::new();
        for WrittenFile { path, size } in self.written_files()? {
            if size == 0 || size >= MAX_PID_FILE_BYTES {
                continue;
            }
            let text = self.sandbox.read(path.as_ref(), 0, MAX_PID_FILE_BYTES)?;
            let first_word = text.split_whitespace().next().unwrap_or_default();
            if let Ok(pid) = first_word.parse()
                && processes.iter().any(|process| process.pid == pid)
            {
                let path = path.into();
                pid_files.push(PidFile { path, text, pid });
            }
        }
        Ok(pid_files)
    }
}
