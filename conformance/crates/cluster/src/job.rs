//! Commands on a node that run while the cluster is being watched.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ocfkit_sandbox::{Exec, SHARED_DIR, Termination};
use rustix::process::Signal;

use crate::{Cluster, spy};

const KEPT_BYTES: u64 = 16 << 10;

pub struct Job {
    pub node: String,
    pid: i32,
    log: PathBuf,
}

impl Cluster {
    /// Replaces `{dir}`, which each node has for itself, and `{shared}`, which all have in common.
    pub fn expand(text: &str) -> String {
        text.replace("{dir}", "/ocfkit/dir")
            .replace("{shared}", &format!("{SHARED_DIR}/files"))
    }

    pub fn begin(
        &mut self,
        node: &str,
        command: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<Job> {
        self.jobs_started += 1;
        let log = PathBuf::from(format!("/ocfkit/jobs/{}", self.jobs_started));
        let mut exec = Exec::new("sh", &["-ec", &Self::expand(command)], Duration::MAX);
        exec.env.extend(
            [
                ("LANG", "C.UTF-8"),
                ("NODE", node),
                ("NODES", &self.members().join(" ")),
            ]
            .map(|(name, value)| (name.into(), value.into())),
        );
        exec.env.extend(
            variables
                .iter()
                .map(|(name, value)| (name.clone(), Self::expand(value))),
        );
        exec.cwd = self.cwd.clone();
        Ok(Job {
            node: node.into(),
            pid: self.sandbox(node)?.spawn(exec, &log)?,
            log,
        })
    }

    /// Its exit code and the end of what it wrote, once it has ended. It never does if its node has lost power.
    pub fn result(&mut self, job: &Job) -> Result<Option<(i32, String)>> {
        let Ok(sandbox) = self.sandbox(&job.node) else {
            return Ok(None);
        };
        let code = match sandbox.ending(job.pid)? {
            Some(Termination::Exited(code)) => code,
            Some(Termination::Signalled(signal)) => 128 + signal,
            _ => return Ok(None),
        };
        Ok(Some((
            code,
            sandbox.read_end(&job.log, KEPT_BYTES)?.trim().into(),
        )))
    }

    /// Has the agent stop a resource, with the cluster none the wiser.
    pub fn begin_secret_stop(&mut self, node: &str, resource: &str) -> Result<Job> {
        let command = format!(
            "/ocfkit/bin/{} {} {}",
            spy::NAME,
            spy::SECRET_STOP,
            ocfkit_source::text::quote(resource)
        );
        self.begin(node, &command, &BTreeMap::new())
    }

    /// Makes the tools that set attributes fail for one resource's agent, or work again.
    pub fn break_tools(&mut self, node: &str, resource: &str, broken: bool) -> Result<()> {
        let sandbox = self.sandbox(node)?;
        let note = spy::note_path(resource, "broken");
        if broken {
            sandbox.write(&note, "", 0o644)
        } else {
            sandbox.remove(&note)
        }
    }

    /// Signals the processes that a resource's agent left on a node, with their descendants. Returns how many.
    pub fn signal(&mut self, node: &str, resource: &str, signal: Signal) -> Result<usize> {
        let sandbox = self.sandbox(node)?;
        let left = sandbox.read(&spy::note_path(resource, "left"), 0, 1 << 20)?;
        let mut family: Vec<ocfkit_sandbox::Process> = Vec::new();
        for process in sandbox.processes()? {
            if left
                .lines()
                .any(|line| line == format!("{} {}", process.pid, process.started))
                || family.iter().any(|parent| parent.pid == process.parent)
            {
                family.push(process);
            }
        }
        sandbox.signal(&family, Signal::STOP)?;
        sandbox.signal(&family, signal).map(|()| family.len())
    }

    /// A command for the host that opens a shell on the node.
    pub fn shell_command(&mut self, node: &str) -> Result<String> {
        let anchor = self.sandbox(node)?.anchor();
        let process = procfs::process::Process::new;
        let children = |pid: i32| {
            process(pid)
                .and_then(|it| it.task_main_thread()?.children())
                .unwrap_or_default()
        };
        let is_anchor = |pid: &u32| {
            procfs::process::Process::new(*pid as i32)
                .and_then(|process| process.status())
                .is_ok_and(|status| {
                    status
                        .nspid
                        .is_some_and(|pids| pids.last() == Some(&(anchor as i32)))
                })
        };
        let supervisors = children(self.host.pid() as i32)
            .into_iter()
            .flat_map(|init| children(init as i32));
        let init = supervisors
            .filter(is_anchor)
            .flat_map(|anchor| children(anchor as i32))
            .next();
        let init = init.ok_or_else(|| anyhow::anyhow!("cannot find the processes of {node}"))?;
        let user = if self.host.facts.many_users {
            ""
        } else {
            " --user --preserve-credentials"
        };
        // The shell gives up the same powers as everything else on the node.
        Ok(format!(
            "nsenter --target {init}{user} --mount --uts --ipc --net --pid setpriv --bounding-set \
             -sys_boot,-sys_time,-sys_module,-sys_rawio,-mknod env PATH={} bash",
            Exec::PATH
        ))
    }
}
