//! Asking a standby's agent for a new copy, and following its progress.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_pg_survey::RETRYING;

use crate::assess::assess;
use crate::cluster::{Cluster, Role};
use crate::dialogue::{Confirmation, format_bytes, say};
use crate::resource::Resource;
use crate::tools;

/// For a stopped instance to start, and for a new copy to find the primary.
const GRACE: Duration = Duration::from_secs(90);

fn run_attrd_updater(resource: &Resource, node: &str, change: &str) -> Result<String> {
    tools::run(
        "attrd_updater",
        &[
            "--node",
            node,
            "--private",
            "--name",
            &resource.attribute("copy"),
            change,
        ],
    )
}

fn is_requested(resource: &Resource, node: &str) -> bool {
    run_attrd_updater(resource, node, "--query")
        .is_ok_and(|answer| !answer.trim_end().ends_with("value=\"\""))
}

pub fn cancel(resource: &Resource, node: &str) -> Result<()> {
    Cluster::read(&resource.id)?.node(node)?;
    ensure!(
        is_requested(resource, node),
        "no copy is asked for on {node}"
    );
    run_attrd_updater(resource, node, "--delete")?;
    say(
        "The request is withdrawn. A copy that has begun goes on, and auto_clone would begin another.",
    );
    Ok(())
}

pub fn run(
    resource: &Resource,
    name: &str,
    waits: bool,
    confirmation: &Confirmation,
) -> Result<()> {
    let check = || check(resource, name).context("no copy");
    if !confirmation.ask(&format!("{name} would be copied anew."), &check()?, check)? {
        return Ok(());
    }
    let serial = SystemTime::UNIX_EPOCH.elapsed()?.as_millis();
    run_attrd_updater(resource, name, &format!("--update={serial}"))?;
    // The probe has the next monitor look for the request, and a start that failed for lack of data
    // is tried again.
    tools::run(
        "crm_resource",
        &["--refresh", "--resource", &resource.id, "--node", name],
    )?;
    if waits {
        follow(resource, name)
    } else {
        Ok(())
    }
}

/// Fails unless the node can be copied, and says what that would cost.
fn check(resource: &Resource, name: &str) -> Result<Vec<String>> {
    let (cluster, survey) = resource.inspect_with_size()?;
    cluster.ensure_in_charge()?;
    let node = cluster.node(name)?;
    let status = assess(&cluster, &survey);
    let source = &cluster
        .primary()
        .context("there is no primary to copy from")?
        .name;
    ensure!(
        source != name,
        "{name} is the primary; do a switchover first"
    );
    ensure!(
        node.role != Role::Offline && !node.is_on_standby,
        "{name} is offline, or in standby mode"
    );
    let primary = survey
        .server(source)
        .with_context(|| format!("the server on {source} cannot be asked"))?;
    let origin = if survey.policy.has_clone_command {
        "clone_command".into()
    } else {
        format!("pg_basebackup from {source}")
    };
    let mut costs = vec![
        format!(
            "Its sessions end, and it is away while {origin} fetches about {}.",
            format_bytes(primary.size.unwrap_or(0))
        ),
        format!(
            "Its old data moves to {}, and stays there until you remove it.",
            survey.keep_dir.display()
        ),
    ];
    let others = || {
        status
            .nodes
            .iter()
            .filter(|other| other.name != name && other.streaming)
    };
    if others().filter(|other| other.synchronous).count() < primary.required {
        let cost = if survey.policy.falls_back {
            "Until it is back, commits are protected by fewer standbys, or by none."
        } else {
            "Until it is back, EVERY COMMIT WAITS: too few synchronous standbys are left."
        };
        costs.push(cost.into());
    }
    if others().all(|other| other.not_promotable_because.is_some()) {
        costs.push("Until it is back, no standby can take over.".into());
    }
    Ok(costs)
}

fn follow(resource: &Resource, name: &str) -> Result<()> {
    let mut shown = None;
    let mut busy_at = Instant::now();
    tools::poll(Duration::MAX, || {
        let is_pending = is_requested(resource, name);
        let cluster = Cluster::read(&resource.id)?;
        let node = cluster.node(name)?;
        // At first the line may be one from before the request.
        let is_news = shown
            .replace(node.status.clone())
            .is_some_and(|old| old != node.status);
        match node.status.as_deref().filter(|_| is_news) {
            Some(line) if line.starts_with(RETRYING) => {
                bail!(
                    "{}; the agent tries again, and the old data is safe",
                    &line[RETRYING.len()..]
                )
            }
            Some(line) => say(&format!("{name}: {line}")),
            None => {}
        }
        if is_news || (is_pending && node.status.is_some()) {
            busy_at = Instant::now();
        }
        let reason = node.status_or_failure().unwrap_or("see the status");
        if busy_at.elapsed() > GRACE || matches!(node.role, Role::Offline | Role::Primary) {
            run_attrd_updater(resource, name, "--delete")?;
            bail!("{name} does not stream, and the request is withdrawn: {reason}");
        }
        if is_pending || node.status.is_some() || node.role != Role::Standby {
            return Ok(None);
        }
        let (cluster, survey) = resource.inspect()?;
        Ok(assess(&cluster, &survey)
            .nodes
            .iter()
            .any(|node| node.name == name && node.streaming)
            .then_some(()))
    })?;
    say(&format!("{name} streams again."));
    Ok(())
}
