//! Asking agents for their metadata, one or many at a time.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use ocfkit_discovery::Agent;
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_ocf::metadata::{self, Metadata};
use ocfkit_ocf::{Action, duration};
use ocfkit_sandbox::{
    Equipment, Exec, ExecResult, Sandbox, SandboxFacts, SandboxHost, SandboxSpec, Termination,
    users,
};
use ocfkit_settings::Settings;

use crate::furnish::{furnish, install_own_files};
use crate::{Environment, MetadataCall};

const UNSHARE: &str = "/usr/bin/unshare";

/// Hands each agent's description to `digest`, and returns the results in the agents' order.
pub fn describe_all<T: Send>(
    agents: &[Agent],
    settings: &Settings,
    digest: impl Fn(&Agent, Result<MetadataCall>) -> T + Sync,
) -> Result<Vec<T>> {
    if agents.is_empty() {
        return Ok(Vec::new());
    }
    let mut needed: Vec<PathBuf> = agents.iter().flat_map(Agent::needed_paths).collect();
    needed.sort();
    needed.dedup();
    let host = SandboxHost::equipped(
        !settings.unconfined,
        &needed,
        &Equipment {
            vm: settings.equipment.vm,
            ..Equipment::default()
        },
    )?;
    let mut template = host.boot(&SandboxSpec {
        hostname: "n1".into(),
        disk: Some("template".into()),
        ..SandboxSpec::default()
    })?;
    furnish(&mut template, &host.facts, &needed, settings.pacemaker())?;
    template.close();

    let queue = Mutex::new(agents.iter().enumerate());
    let work = |_| -> Result<Vec<(usize, T)>> {
        let boot = || {
            host.boot(&SandboxSpec {
                hostname: "n1".into(),
                base: Some("template".into()),
                ..SandboxSpec::default()
            })
        };
        let mut sandbox = boot()?;
        let mut done = Vec::new();
        // The stage whose files the sandbox holds. An agent of another tree must not see those.
        let mut installed = None;
        while let Some((index, agent)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let stage = agent.stage.as_ref().map(Arc::as_ptr);
            let mut prepared = Ok(());
            if stage != installed {
                if installed.is_some() {
                    sandbox = boot()?;
                }
                prepared = install_own_files(&mut sandbox, &host.facts, agent);
                installed = stage;
            }
            let is_spoiled = prepared.is_err();
            let description =
                prepared.and_then(|()| describe(&mut sandbox, &host.facts, agent, settings));
            done.push((index, digest(agent, description)));
            if is_spoiled || !sandbox.processes()?.is_empty() {
                sandbox = boot()?;
                installed = None;
            }
        }
        Ok(done)
    };
    // Some agents wait rather than work, so there are more workers than cores.
    let workers =
        (2 * std::thread::available_parallelism().map_or(1, usize::from)).min(agents.len());
    let batches = host
        .crew(workers)
        .map(0..workers, work)?
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let mut all: Vec<(usize, T)> = batches.into_iter().flatten().collect();
    all.sort_by_key(|(index, _)| *index);
    Ok(all.into_iter().map(|(_, result)| result).collect())
}

/// Each agent's metadata, or what it does instead.
pub fn metadata_of_each(agents: &[Agent], settings: &Settings) -> Result<Vec<Result<Metadata>>> {
    let digest = |agent: &Agent, description: Result<MetadataCall>| {
        let description = description?;
        let trouble = || {
            anyhow!(
                "{}: {}",
                agent.name(),
                description.trouble().unwrap_or_default()
            )
        };
        Ok(description.usable().cloned().ok_or_else(trouble))
    };
    describe_all(agents, settings, digest)?
        .into_iter()
        .collect()
}

/// The metadata of a resource agent that the settings fit.
pub fn metadata_of(agent: &Agent, settings: &Settings) -> Result<Metadata> {
    let metadata = metadata_of_each(std::slice::from_ref(agent), settings)?.remove(0)?;
    anyhow::ensure!(
        !metadata.is_fence_agent(),
        "{} is a fence agent, not a resource agent",
        agent.name()
    );
    settings
        .refuse_unknown(agent, &metadata, &[])
        .map(|()| metadata)
}

/// Tries again while the result is late, since that may be the machine's doing: twice, or once if it takes long.
pub fn confirmed<T>(
    mut attempt: impl FnMut() -> Result<T>,
    is_late: impl Fn(&T) -> bool,
) -> Result<T> {
    let began = Instant::now();
    let mut result = attempt()?;
    for retry in 0..2 {
        if is_late(&result) && (retry == 0 || began.elapsed() < Duration::from_secs(10)) {
            result = attempt()?;
        }
    }
    Ok(result)
}

/// Why a call's timeout says nothing about the agent, if it does not.
pub(super) fn excuse(
    action: &Action,
    outcome: &ExecResult,
    waited: Duration,
    allowed: Duration,
) -> Option<Unjudged> {
    let [waited_for, time] = [waited, allowed].map(duration::show);
    if outcome.starved {
        Some(UnjudgedCause::Host.because(format!(
            "this host is overloaded: {action} timed out waiting for a processor"
        )))
    } else {
        let reason = format!(
            "ocfkit waited {waited_for} of the {time} that {action} may take; --max-wait {time} waits it out"
        );
        (outcome.ending == Termination::TimedOut && waited < allowed)
            .then(|| UnjudgedCause::Time.because(reason))
    }
}

/// Who makes a call.
#[derive(Clone, Copy, PartialEq)]
enum Caller {
    /// The sandbox's own user, who is root unless there is no sandbox.
    Own,
    /// A user and a group.
    Other(u32, u32),
    /// Where no other user can run the agent: the same user, but without the id and the powers of root.
    Unmapped,
}

/// A way to call the agent as an ordinary user, if there is one.
fn ordinary_caller(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    agent: &Agent,
) -> Result<Option<Caller>> {
    // Outside a sandbox, the way to the agent cannot be opened for another user.
    let is_open = |dir: &Path| dir.metadata().is_ok_and(|facts| facts.mode() & 1 != 0);
    let is_reachable = facts.confined || agent.path.ancestors().skip(1).all(is_open);
    if facts.many_users && is_reachable {
        let (user, group) = users::user("hacluster").unwrap_or_else(users::nobody);
        return Ok(Some(Caller::Other(user, group)));
    }
    if !facts.confined && !rustix::process::geteuid().is_root() {
        return Ok(Some(Caller::Own));
    }
    let trial = sandbox.exec(Exec::new(
        UNSHARE,
        &["--user", "true"],
        ocfkit_ocf::DEFAULT_TIMEOUT,
    ))?;
    Ok((trial.ending == Termination::Exited(0)).then_some(Caller::Unmapped))
}

fn ask(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    agent: &Agent,
    settings: &Settings,
    caller: Caller,
) -> Result<ExecResult> {
    let allowed = settings
        .timeout(&Action::MetaData)
        .unwrap_or(ocfkit_ocf::DEFAULT_TIMEOUT);
    let wait = allowed.min(settings.max_wait.unwrap_or(allowed));
    let args: &[&str] = if agent.is_fence_agent() {
        &["-o", "metadata"]
    } else {
        &["meta-data"]
    };
    let mut exec = match caller {
        Caller::Own => Exec::new(&agent.path, args, wait),
        Caller::Other(user, group) => Exec {
            user: Some((user, group)),
            ..Exec::new(&agent.path, args, wait)
        },
        Caller::Unmapped => Exec::new(
            UNSHARE,
            &[&["--user", &*agent.path.to_string_lossy()], args].concat(),
            wait,
        ),
    };
    exec.env = Environment::basic(agent, settings.instance()).0;
    exec.env.extend(settings.env.clone());
    ocfkit_stand_ins::point_at_stand_ins(&mut exec.env, facts);
    (exec.keep_bytes, exec.umask) = (metadata::MAX_BYTES / 2, 0o026);
    let outcome = confirmed(
        || sandbox.exec(exec.clone()),
        |outcome| outcome.ending == Termination::TimedOut,
    )?;
    match excuse(&Action::MetaData, &outcome, wait, allowed) {
        Some(excuse) => Err(excuse.into()),
        None => Ok(outcome),
    }
}

/// Asks without root if that is possible, as Pacemaker does, and with root if that fails.
pub(super) fn describe(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    agent: &Agent,
    settings: &Settings,
) -> Result<MetadataCall> {
    let ordinary = ordinary_caller(sandbox, facts, agent)?;
    let caller = ordinary.unwrap_or(Caller::Own);
    let outcome = ask(sandbox, facts, agent, settings, caller)?;
    let ended_by_itself = !matches!(outcome.ending, Termination::TimedOut | Termination::Flooded);
    let mut description = MetadataCall::of_call(agent, outcome, facts.confined);
    if let Some(trouble) = description
        .trouble()
        .filter(|_| caller != Caller::Own && ended_by_itself)
    {
        let outcome = ask(sandbox, facts, agent, settings, Caller::Own)?;
        let as_root = MetadataCall::of_call(agent, outcome, facts.confined);
        if as_root.trouble().is_none() {
            description = MetadataCall {
                needs_root: Some(trouble),
                ..as_root
            };
        } else if caller == Caller::Unmapped {
            // Through `unshare`, an agent that cannot be started would look like one that fails.
            description = as_root;
        }
    }
    Ok(MetadataCall {
        tried_unprivileged: ordinary.is_some(),
        ..description
    })
}
