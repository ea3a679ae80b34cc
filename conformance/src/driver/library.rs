//! Asking agents for their metadata, one or many at a time.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::furnish::furnish;
use super::{Agent, Description, Settings, Variables, tools};
use crate::finding::{Hindrance, Unjudged};
use crate::metadata::{self, Metadata};
use crate::ocf::{self, Action, duration};
use crate::sandbox::{Ending, Equipment, Exec, Facts, Host, Outcome, Sandbox, Spec, users};

/// Hands each agent's description to `digest`, and returns the results in the agents' order.
pub fn describe_all<T: Send>(
    agents: &[Agent],
    settings: &Settings,
    digest: impl Fn(&Agent, Result<Description>) -> T + Sync,
) -> Result<Vec<T>> {
    if agents.is_empty() {
        return Ok(Vec::new());
    }
    let mut needed: Vec<PathBuf> = agents.iter().flat_map(|agent| [agent.path.clone(), agent.root.clone()]).collect();
    needed.sort();
    needed.dedup();
    let host = Host::equipped(
        !settings.unconfined,
        &needed,
        &Equipment { vm: settings.equipment.vm, ..Equipment::default() },
    )?;
    let mut template = host.boot(&Spec { hostname: "n1".into(), disk: Some("template".into()), ..Spec::default() })?;
    furnish(&mut template, &host.facts, &needed, settings.pacemaker())?;
    template.close();

    let queue = Mutex::new(agents.iter().enumerate());
    let work = |_| -> Result<Vec<(usize, T)>> {
        let boot = || host.boot(&Spec { hostname: "n1".into(), base: Some("template".into()), ..Spec::default() });
        let (mut sandbox, mut done) = (boot()?, Vec::new());
        while let Some((index, agent)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            done.push((index, digest(agent, describe(&mut sandbox, &host.facts, agent, settings))));
            if !sandbox.processes()?.is_empty() {
                sandbox = boot()?;
            }
        }
        Ok(done)
    };
    // Some agents wait rather than work, so there are more workers than cores.
    let workers = (2 * std::thread::available_parallelism().map_or(1, usize::from)).min(agents.len());
    let batches = host.crew(workers).map(0..workers, work)?.into_iter().collect::<Result<Vec<_>>>()?;
    let mut all: Vec<(usize, T)> = batches.into_iter().flatten().collect();
    all.sort_by_key(|(index, _)| *index);
    Ok(all.into_iter().map(|(_, result)| result).collect())
}

/// Each agent's metadata, or what it does instead.
pub fn metadata_of_each(agents: &[Agent], settings: &Settings) -> Result<Vec<Result<Metadata>>> {
    let digest = |agent: &Agent, description: Result<Description>| {
        let description = description?;
        let trouble = || anyhow!("{}: {}", agent.name(), description.trouble().unwrap_or_default());
        Ok(description.usable().cloned().ok_or_else(trouble))
    };
    describe_all(agents, settings, digest)?.into_iter().collect()
}

/// The metadata of a resource agent that the settings fit.
pub fn metadata_of(agent: &Agent, settings: &Settings) -> Result<Metadata> {
    let metadata = metadata_of_each(std::slice::from_ref(agent), settings)?.remove(0)?;
    anyhow::ensure!(!metadata.is_fence_agent(), "{} is a fence agent, not a resource agent", agent.name());
    settings.refuse_unknown(agent, &metadata, &[]).map(|()| metadata)
}

/// Tries again while the result is late, since that may be the machine's doing: twice, or once if it takes long.
pub fn confirmed<T>(mut attempt: impl FnMut() -> Result<T>, is_late: impl Fn(&T) -> bool) -> Result<T> {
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
pub(super) fn excuse(action: &Action, outcome: &Outcome, waited: Duration, allowed: Duration) -> Option<Unjudged> {
    let [waited_for, time] = [waited, allowed].map(duration::show);
    if outcome.starved {
        Some(Hindrance::Host.because(format!("this host is overloaded: {action} timed out waiting for a processor")))
    } else {
        let reason =
            format!("ocfkit waited {waited_for} of the {time} that {action} may take; --max-wait {time} waits it out");
        (outcome.ending == Ending::TimedOut && waited < allowed).then(|| Hindrance::Time.because(reason))
    }
}

/// Asks without root if that is possible, as Pacemaker does, and with root if that fails.
pub(super) fn describe(
    sandbox: &mut Sandbox,
    facts: &Facts,
    agent: &Agent,
    settings: &Settings,
) -> Result<Description> {
    // Outside a sandbox, the way to the agent cannot be opened for another user.
    let is_open = |dir: &Path| dir.metadata().is_ok_and(|facts| facts.mode() & 1 != 0);
    let can_drop_root = facts.many_users && (facts.confined || agent.path.ancestors().skip(1).all(is_open));
    let allowed = settings.timeout(&Action::MetaData).unwrap_or(ocf::DEFAULT_TIMEOUT);
    // Pacemaker too knows a fence agent by its name, and asks it in its own way.
    let args: &[&str] = if agent.kind.starts_with("fence_") { &["-o", "metadata"] } else { &["meta-data"] };
    let mut exec = Exec::new(&agent.path, args, allowed.min(settings.max_wait.unwrap_or(allowed)));
    exec.env = Variables::basic(agent, settings.instance()).0;
    exec.env.extend(settings.env.clone());
    tools::point_at_stand_ins(&mut exec.env, facts);
    (exec.keep_bytes, exec.umask) = (metadata::MAX_BYTES / 2, 0o026);
    let mut call = |user: Option<(u32, u32)>| -> Result<Outcome> {
        let attempt = || sandbox.exec(Exec { user, ..exec.clone() });
        let outcome = confirmed(attempt, |outcome| outcome.ending == Ending::TimedOut)?;
        excuse(&Action::MetaData, &outcome, exec.timeout, allowed).map_or(Ok(outcome), |excuse| Err(excuse.into()))
    };

    let outcome = call(can_drop_root.then(|| users::user("hacluster").unwrap_or_else(users::nobody)))?;
    let ended_by_itself = !matches!(outcome.ending, Ending::TimedOut | Ending::Flooded);
    let mut description = Description::of_call(agent, outcome);
    if let Some(trouble) = description.trouble().filter(|_| can_drop_root && ended_by_itself)
        && let as_root = Description::of_call(agent, call(None)?)
        && as_root.trouble().is_none()
    {
        description = Description { needs_root: Some(trouble), ..as_root };
    }
    Ok(Description { tried_unprivileged: can_drop_root, ..description })
}
