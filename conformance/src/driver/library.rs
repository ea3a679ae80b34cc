//! Asking agents for their metadata, one or many at a time.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::rig::furnish;
use super::{Agent, Description, Settings, Variables, tools};
use crate::sandbox::{Exec, Facts, Host, Outcome, Sandbox, Spec, users};
use crate::{metadata, ocf};

/// Hands each agent's description to `digest`, and returns the results in the agents' order.
pub fn describe_all<T: Send>(
    agents: &[Agent],
    settings: &Settings,
    digest: impl Fn(&Agent, Description) -> T + Sync,
) -> Result<Vec<T>> {
    if agents.is_empty() {
        return Ok(Vec::new());
    }
    let mut needed: Vec<PathBuf> = agents.iter().flat_map(|agent| [agent.path.clone(), agent.root.clone()]).collect();
    needed.sort();
    needed.dedup();
    let host = Host::start(!settings.unconfined, &needed)?;
    let mut template = host.boot(&Spec { hostname: "n1".into(), disk: Some("template".into()), ..Spec::default() })?;
    furnish(&mut template, &host.facts, &needed.iter().map(PathBuf::as_path).collect::<Vec<&Path>>())?;
    template.close();

    let queue = Mutex::new(agents.iter().enumerate());
    let work = || -> Result<Vec<(usize, T)>> {
        let boot = || host.boot(&Spec { hostname: "n1".into(), base: Some("template".into()), ..Spec::default() });
        let (mut sandbox, mut done) = (boot()?, Vec::new());
        while let Some((index, agent)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            done.push((index, digest(agent, describe(&mut sandbox, &host.facts, agent, settings)?)));
            if !sandbox.processes()?.is_empty() {
                sandbox = boot()?;
            }
        }
        Ok(done)
    };
    // Some agents wait rather than work, so there are more workers than cores.
    let workers = (2 * std::thread::available_parallelism().map_or(1, usize::from)).min(agents.len());
    let batches: Result<Vec<_>> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let mut all: Vec<(usize, T)> = batches?.into_iter().flatten().collect();
    all.sort_by_key(|(index, _)| *index);
    Ok(all.into_iter().map(|(_, result)| result).collect())
}

pub(super) fn describe(
    sandbox: &mut Sandbox,
    facts: &Facts,
    agent: &Agent,
    settings: &Settings,
) -> Result<Description> {
    // Outside a sandbox, the way to the agent cannot be opened for another user.
    let is_open = |dir: &Path| dir.metadata().is_ok_and(|facts| std::os::unix::fs::MetadataExt::mode(&facts) & 1 != 0);
    let can_drop_root = facts.many_users && (facts.confined || agent.path.ancestors().skip(1).all(is_open));
    Description::of_agent(agent, can_drop_root, |unprivileged| call(sandbox, facts, agent, settings, unprivileged))
}

/// Calls meta-data as Pacemaker's controller does: with no parameters, and if asked without root.
fn call(
    sandbox: &mut Sandbox,
    facts: &Facts,
    agent: &Agent,
    settings: &Settings,
    unprivileged: bool,
) -> Result<Outcome> {
    let timeout =
        settings.timeouts.get("meta-data").or(settings.timeouts.get("")).copied().unwrap_or(ocf::DEFAULT_TIMEOUT);
    // Pacemaker too knows a fence agent by its name, and asks it in its own way.
    let args: &[&str] = if agent.kind.starts_with("fence_") { &["-o", "metadata"] } else { &["meta-data"] };
    let mut exec = Exec::new(&agent.path, args, timeout.min(settings.max_wait.unwrap_or(timeout)));
    exec.env = Variables::basic(agent, settings.instance()).0;
    exec.env.extend(settings.env.clone());
    tools::point_at_stand_ins(&mut exec.env, facts);
    exec.keep_bytes = metadata::MAX_BYTES / 2;
    exec.umask = 0o026;
    if unprivileged {
        exec.user = Some(users::user("hacluster").or_else(|| users::user("nobody")).unwrap_or((65534, 65534)));
    }
    sandbox.exec(exec)
}
