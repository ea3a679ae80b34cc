//! Commands and signals on a node, while the cluster runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use ocfkit_sandbox::{Exec, Process, Termination};
use ocfkit_source::text::quote;
use rustix::process::Signal;

use crate::agent_wrapper::{self, StateFile, UNREPORTED_STOP_FLAG};
use crate::cluster::Cluster;
use crate::layout::expand_placeholders;

const KEPT_OUTPUT_BYTES: u64 = 16 << 10;

/// A shell command that runs in the background on a node.
pub struct Job {
    pub node: String,
    pid: i32,
    log: PathBuf,
}

pub struct JobResult {
    pub code: i32,
    /// The end of what it wrote, trimmed.
    pub output: String,
}

impl Cluster {
    pub fn spawn_job(
        &mut self,
        node: &str,
        command: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<Job> {
        self.jobs_started += 1;
        let log = PathBuf::from(format!("/ocfkit/jobs/{}", self.jobs_started));
        let script = expand_placeholders(command);
        let members = self.member_names().join(" ");
        let mut exec = Exec::new("sh", &["-ec", &script], Duration::MAX);
        exec.env.insert("LANG".into(), "C.UTF-8".into());
        exec.env.insert("NODE".into(), node.into());
        exec.env.insert("NODES".into(), members);
        for (name, value) in variables {
            exec.env.insert(name.clone(), expand_placeholders(value));
        }
        exec.cwd = self.cwd.clone();
        let pid = self.sandbox(node)?.spawn(exec, &log)?;
        Ok(Job {
            node: node.into(),
            pid,
            log,
        })
    }

    /// The job's result, once it has ended. It never does if its node has lost power.
    pub fn poll_job(&mut self, job: &Job) -> Result<Option<JobResult>> {
        let Ok(sandbox) = self.sandbox(&job.node) else {
            return Ok(None);
        };
        let code = match sandbox.termination_of(job.pid)? {
            Some(Termination::Exited(code)) => code,
            Some(Termination::Signalled(signal)) => 128 + signal,
            _ => return Ok(None),
        };
        let output = sandbox.read_end(&job.log, KEPT_OUTPUT_BYTES)?.trim().into();
        Ok(Some(JobResult { code, output }))
    }

    /// Has the agent stop a resource, without telling the cluster.
    pub fn spawn_unreported_stop(&mut self, node: &str, resource: &str) -> Result<Job> {
        let command = format!(
            "/ocfkit/bin/{} {UNREPORTED_STOP_FLAG} {}",
            agent_wrapper::NAME,
            quote(resource)
        );
        self.spawn_job(node, &command, &BTreeMap::new())
    }

    /// Makes the tools that set attributes fail for one resource's agent.
    pub fn break_tools(&mut self, node: &str, resource: &str) -> Result<()> {
        let marker = StateFile::BrokenTools.path(resource);
        self.sandbox(node)?.write(&marker, "", 0o644)
    }

    pub fn mend_tools(&mut self, node: &str, resource: &str) -> Result<()> {
        let marker = StateFile::BrokenTools.path(resource);
        self.sandbox(node)?.remove(&marker)
    }

    /// Signals the processes that a resource's agent left on a node, with their descendants.
    /// Returns how many there are.
    pub fn signal_resource(&mut self, node: &str, resource: &str, signal: Signal) -> Result<usize> {
        let sandbox = self.sandbox(node)?;
        let left = sandbox.read(&StateFile::LeftProcesses.path(resource), 0, 1 << 20)?;
        let mut targets: Vec<Process> = Vec::new();
        for process in sandbox.processes()? {
            let identity = format!("{} {}", process.pid, process.started);
            let was_left = left.lines().any(|line| line == identity);
            if was_left || targets.iter().any(|parent| parent.pid == process.parent) {
                targets.push(process);
            }
        }
        // Frozen first, so that none can react to the death of another.
        sandbox.signal(&targets, Signal::STOP)?;
        sandbox.signal(&targets, signal)?;
        Ok(targets.len())
    }

    /// A command for the host that opens a shell on the node.
    pub fn shell_command(&mut self, node: &str) -> Result<String> {
        let anchor = self.sandbox(node)?.network_pid() as i32;
        let init = child_pids(self.host.pid() as i32)
            .flat_map(child_pids)
            .filter(|supervisor| innermost_pid(*supervisor) == Some(anchor))
            .flat_map(child_pids)
            .next()
            .with_context(|| format!("cannot find the processes of {node}"))?;
        let user = if self.host.facts.can_switch_users {
            ""
        } else {
            " --user --preserve-credentials"
        };
        // The shell gives up the same capabilities as everything else on the node.
        Ok(format!(
            "nsenter --target {init}{user} --mount --uts --ipc --net --pid setpriv --bounding-set \
             -sys_boot,-sys_time,-sys_module,-sys_rawio,-mknod env PATH={} bash",
            Exec::PATH
        ))
    }
}

fn child_pids(pid: i32) -> impl Iterator<Item = i32> {
    let children = procfs::process::Process::new(pid)
        .and_then(|process| process.task_main_thread()?.children())
        .unwrap_or_default();
    children.into_iter().map(|child| child as i32)
}

/// The id that a process has in its own PID namespace.
fn innermost_pid(pid: i32) -> Option<i32> {
    let status = procfs::process::Process::new(pid).ok()?.status().ok()?;
    status.nspid?.last().copied()
}
