//! Asks agents for their metadata, one or many at a time.

use std::iter::Enumerate;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, ensure};
use ocfkit_discovery::Agent;
use ocfkit_ocf::metadata::{self, Metadata};
use ocfkit_ocf::{Action, DEFAULT_TIMEOUT};
use ocfkit_sandbox::users::UserIds;
use ocfkit_sandbox::{
    Equipment, Exec, ExecResult, PoolSize, Sandbox, SandboxFacts, SandboxHost, SandboxSpec,
    Termination, core_count, users,
};
use ocfkit_settings::Settings;
use ocfkit_stand_ins::point_at_stand_ins;

use crate::environment::{AGENT_UMASK, Environment};
use crate::metadata_call::MetadataCall;
use crate::provision::{LOCAL_NODE, TEMPLATE_DISK, install_agent_files, provision_node};
use crate::timeouts::{TimeLimits, excuse_timeout, retry_if_late};

const UNSHARE: &str = "/usr/bin/unshare";

/// Asks the agents in parallel, hands each answer to `digest`, and returns the results in the
/// agents' order.
pub fn query_agents<T: Send>(
    agents: &[Agent],
    settings: &Settings,
    digest: impl Fn(&Agent, Result<MetadataCall>) -> T + Sync,
) -> Result<Vec<T>> {
    if agents.is_empty() {
        return Ok(Vec::new());
    }
    let queue = AgentQueue {
        host: start_host(agents, settings)?,
        settings,
        waiting: Mutex::new(agents.iter().enumerate()),
    };
    // Some agents wait rather than work, so there are more workers than cores.
    let worker_count = agents.len().min(2 * core_count());
    let workers = queue.host.worker_pool(PoolSize::fixed(worker_count));

    let mut results = Vec::new();
    for batch in workers.map(0..worker_count, |_| queue.drain(&digest))? {
        results.extend(batch?);
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Each agent's metadata, or why it gives none.
pub fn load_metadata_of_each(
    agents: &[Agent],
    settings: &Settings,
) -> Result<Vec<Result<Metadata>>> {
    // The outer error is ocfkit's own, and ends the whole query.
    let results = query_agents(agents, settings, |agent, call| {
        call.map(|call| require_usable(agent, &call))
    })?;
    results.into_iter().collect()
}

fn require_usable(agent: &Agent, call: &MetadataCall) -> Result<Metadata> {
    call.usable_metadata().cloned().ok_or_else(|| {
        anyhow!(
            "{}: {}",
            agent.name(),
            call.failure_message().unwrap_or_default()
        )
    })
}

/// The metadata of a resource agent. Fails if the settings name a parameter that it does not have.
pub fn load_metadata(agent: &Agent, settings: &Settings) -> Result<Metadata> {
    let metadata = load_metadata_of_each(slice::from_ref(agent), settings)?.remove(0)?;
    ensure!(
        !metadata.is_fence_agent(),
        "{} is a fence agent, not a resource agent",
        agent.name()
    );
    settings.refuse_unknown(agent, &metadata, &[])?;
    Ok(metadata)
}

/// Starts a host whose template disk suits all the agents.
fn start_host(agents: &[Agent], settings: &Settings) -> Result<SandboxHost> {
    let mut needed_paths: Vec<PathBuf> = agents.iter().flat_map(Agent::needed_paths).collect();
    needed_paths.sort();
    needed_paths.dedup();
    let equipment = Equipment {
        vm: settings.equipment.vm,
        ..Equipment::default()
    };
    let host =
        SandboxHost::start_with_equipment(settings.confinement(), &needed_paths, &equipment)?;
    let mut template = host.boot(&SandboxSpec {
        hostname: LOCAL_NODE.into(),
        volume: Some(TEMPLATE_DISK.into()),
        ..SandboxSpec::default()
    })?;
    let pacemaker = settings.pacemaker();
    provision_node(&mut template, &host.facts, &needed_paths, pacemaker)?;
    template.close();
    Ok(host)
}

/// The agents that are yet to be asked, which several workers share.
struct AgentQueue<'a> {
    host: SandboxHost,
    settings: &'a Settings,
    waiting: Mutex<Enumerate<slice::Iter<'a, Agent>>>,
}

impl<'a> AgentQueue<'a> {
    fn pop(&self) -> Option<(usize, &'a Agent)> {
        self.waiting.lock().ok()?.next()
    }

    fn boot(&self) -> Result<Sandbox> {
        self.host.boot(&SandboxSpec {
            hostname: LOCAL_NODE.into(),
            base_volume: Some(TEMPLATE_DISK.into()),
            ..SandboxSpec::default()
        })
    }

    /// Asks agents until none is left, in one sandbox for as long as that stays clean. Each result
    /// comes with the index of its agent.
    fn drain<T>(
        &self,
        digest: &impl Fn(&Agent, Result<MetadataCall>) -> T,
    ) -> Result<Vec<(usize, T)>> {
        let facts = &self.host.facts;
        let mut sandbox = self.boot()?;
        let mut results = Vec::new();
        // The stage whose files the sandbox holds. An agent of another tree must not see those.
        let mut installed_stage = None;
        while let Some((index, agent)) = self.pop() {
            let stage = agent.stage.as_ref().map(Arc::as_ptr);
            let mut installation = Ok(());
            if stage != installed_stage {
                if installed_stage.is_some() {
                    sandbox = self.boot()?;
                }
                installation = install_agent_files(&mut sandbox, facts, agent);
                installed_stage = stage;
            }
            let is_half_installed = installation.is_err();
            let query = MetadataQuery {
                agent,
                settings: self.settings,
                facts,
            };
            let call = installation.and_then(|()| query.run(&mut sandbox));
            results.push((index, digest(agent, call)));
            if is_half_installed || !sandbox.processes()?.is_empty() {
                sandbox = self.boot()?;
                installed_stage = None;
            }
        }
        Ok(results)
    }
}

/// Who makes a call.
#[derive(Clone, Copy, PartialEq)]
enum Caller {
    /// The sandbox's own user, who is root unless there is no sandbox.
    SandboxUser,
    OtherUser(UserIds),
    /// The sandbox's user in a user namespace that maps no id, and so without the powers of root.
    Unmapped,
}

/// The question to one agent for its metadata.
pub struct MetadataQuery<'a> {
    pub agent: &'a Agent,
    pub settings: &'a Settings,
    pub facts: &'a SandboxFacts,
}

impl MetadataQuery<'_> {
    /// Asks without root if that is possible, as Pacemaker does, and with root if that fails.
    pub fn run(&self, sandbox: &mut Sandbox) -> Result<MetadataCall> {
        let unprivileged_caller = self.find_unprivileged_caller(sandbox)?;
        let caller = unprivileged_caller.unwrap_or(Caller::SandboxUser);
        let execution = self.execute(sandbox, caller)?;
        let was_killed = matches!(
            execution.termination,
            Termination::TimedOut | Termination::Flooded
        );
        let mut call = MetadataCall::from_execution(self.agent, &execution, self.facts.confined);

        if let Some(failure) = call.failure_message()
            && caller != Caller::SandboxUser
            && !was_killed
        {
            let execution = self.execute(sandbox, Caller::SandboxUser)?;
            let as_root = MetadataCall::from_execution(self.agent, &execution, self.facts.confined);
            if as_root.failure_message().is_none() {
                call = as_root;
                call.unprivileged_failure = Some(failure);
            } else if caller == Caller::Unmapped {
                // Through `unshare`, an agent that cannot be started would look like one that
                // fails.
                call = as_root;
            }
        }
        call.tried_unprivileged = unprivileged_caller.is_some();
        Ok(call)
    }

    fn find_unprivileged_caller(&self, sandbox: &mut Sandbox) -> Result<Option<Caller>> {
        // Outside a sandbox, the way to the agent cannot be opened for another user.
        let mut parent_dirs = self.agent.path.ancestors().skip(1);
        let is_reachable = self.facts.confined || parent_dirs.all(is_searchable_by_anyone);
        if self.facts.can_switch_users && is_reachable {
            let user = users::find_user("hacluster").unwrap_or_else(users::nobody);
            return Ok(Some(Caller::OtherUser(user)));
        }
        if !self.facts.confined && !rustix::process::geteuid().is_root() {
            return Ok(Some(Caller::SandboxUser));
        }
        let trial = sandbox.exec(Exec::new(UNSHARE, &["--user", "true"], DEFAULT_TIMEOUT))?;
        let can_unshare = trial.termination == Termination::Exited(0);
        Ok(can_unshare.then_some(Caller::Unmapped))
    }

    fn execute(&self, sandbox: &mut Sandbox, caller: Caller) -> Result<ExecResult> {
        let configured_timeout = self.settings.timeout(&Action::MetaData);
        let allowed = configured_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let waited = allowed.min(self.settings.max_wait.unwrap_or(allowed));
        let limits = TimeLimits { allowed, waited };
        let exec = self.command(caller, limits);
        let execution = retry_if_late(
            || sandbox.exec(exec.clone()),
            |execution| execution.termination == Termination::TimedOut,
        )?;
        match excuse_timeout(&Action::MetaData, &execution, limits) {
            Some(excuse) => Err(excuse.into()),
            None => Ok(execution),
        }
    }

    fn command(&self, caller: Caller, limits: TimeLimits) -> Exec {
        let agent = self.agent;
        let args: &[&str] = if agent.is_fence_agent() {
            &["-o", "metadata"]
        } else {
            &["meta-data"]
        };
        let mut exec = if caller == Caller::Unmapped {
            let path = agent.path.to_string_lossy();
            let unshare_args = [&["--user", &*path], args].concat();
            Exec::new(UNSHARE, &unshare_args, limits.waited)
        } else {
            Exec::new(&agent.path, args, limits.waited)
        };
        if let Caller::OtherUser(user) = caller {
            exec.user = Some(user);
        }
        exec.env = Environment::basic(agent, self.settings.instance()).variables;
        exec.env.extend(self.settings.env.clone());
        point_at_stand_ins(&mut exec.env, self.facts);
        exec.keep_bytes = metadata::MAX_BYTES / 2;
        exec.umask = AGENT_UMASK;
        exec
    }
}

fn is_searchable_by_anyone(dir: &Path) -> bool {
    dir.metadata().is_ok_and(|stat| stat.mode() & 0o001 != 0)
}
