//! Moving the primary's role on request.
//!
//! The successor's promotion score is raised, and no constraint is made. The agent overwrites that
//! score, so nothing stays behind even if this command is killed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ocf_sdk::election::{PRIMARY_SCORE, REPLICA_SCORE};

use crate::assess::assess;
use crate::cluster::{Cluster, INFINITY, Role};
use crate::dialogue::{Confirmation, format_bytes, say};
use crate::resource::Resource;
use crate::scheduler::TrialCib;
use crate::status::{ClusterStatus, NodeStatus};
use crate::tools;

/// The advised timeouts of a demote and a promote, and some more.
const PATIENCE: Duration = Duration::from_secs(300);

/// A switchover that nothing stands in the way of.
struct Switchover {
    old_primary: String,
    new_primary: String,
    costs: Vec<String>,
}

pub fn run(
    resource: &Resource,
    wanted: Option<String>,
    max_lag: Duration,
    confirmation: &Confirmation,
) -> Result<()> {
    let check = |wanted: Option<&str>| check(resource, wanted, max_lag).context("no switchover");
    let Switchover {
        old_primary: old,
        new_primary: new,
        costs,
    } = check(wanted.as_deref())?;
    if !confirmation.ask(
        &format!("{new} would take over from {old}."),
        &costs,
        || check(Some(&new)),
    )? {
        return Ok(());
    }
    let began = Instant::now();
    hand_over(resource, &new)?;
    say(&format!(
        "{new} is the primary, after {:.1} s.",
        began.elapsed().as_secs_f64()
    ));
    Ok(())
}

/// Chooses the new primary, or fails with what stands in the way of each standby.
fn check(resource: &Resource, wanted: Option<&str>, max_lag: Duration) -> Result<Switchover> {
    let (cluster, survey) = resource.inspect()?;
    cluster.ensure_in_charge()?;
    if let Some(name) = wanted {
        cluster.node(name)?;
    }
    let old = cluster
        .primary()
        .context("there is no primary; the status says why")?
        .name
        .clone();
    ensure!(wanted != Some(&old), "{old} is the primary already");
    let written = survey
        .server(&old)
        .with_context(|| format!("the server on {old} cannot be asked"))?
        .received;

    let mut status = assess(&cluster, &survey);
    let behind = await_replay(resource, wanted, written, max_lag, &mut status)?;
    let mut standbys: Vec<&NodeStatus> = status
        .nodes
        .iter()
        .filter(|node| wanted.map_or(node.name != old, |name| node.name == name))
        .collect();
    standbys.sort_by_key(|node| {
        (
            lost_slots(&status, &node.name).len(),
            std::cmp::Reverse(node.score),
            node.replay_lag_bytes,
        )
    });
    let mut obstacles = Vec::new();
    for node in standbys {
        let waited_in_vain = behind.contains(&node.name).then_some(max_lag);
        match obstacle(resource, &old, node, waited_in_vain)? {
            Some(reason) => obstacles.push(format!("{}: {reason}", node.name)),
            None => {
                return Ok(Switchover {
                    costs: costs(&status, &old, &node.name, &behind),
                    old_primary: old,
                    new_primary: node.name.clone(),
                });
            }
        }
    }
    ensure!(!obstacles.is_empty(), "there is no standby");
    bail!(obstacles.join("; "))
}

/// A standby that has stalled may lag by only a few bytes, so each has to show that it replays up
/// to `written`.
///
/// Returns those that did not in time, and leaves `status` as it was last seen.
fn await_replay(
    resource: &Resource,
    wanted: Option<&str>,
    written: u64,
    max_lag: Duration,
    status: &mut ClusterStatus,
) -> Result<Vec<String>> {
    let mut behind = Vec::new();
    tools::poll(max_lag, || {
        let (cluster, survey) = resource.inspect()?;
        *status = assess(&cluster, &survey);
        let is_behind = |node: &&NodeStatus| {
            survey
                .server(&node.name)
                .is_none_or(|own| own.replayed < written)
        };
        behind = status
            .nodes
            .iter()
            .filter(|node| node.streaming)
            .filter(is_behind)
            .map(|node| node.name.clone())
            .collect();
        let has_caught_up = |name: &str| !behind.iter().any(|other| other == name);
        let is_done = behind.is_empty() || wanted.is_some_and(has_caught_up);
        Ok(is_done.then_some(()))
    })?;
    Ok(behind)
}

fn obstacle(
    resource: &Resource,
    old: &str,
    node: &NodeStatus,
    waited: Option<Duration>,
) -> Result<Option<String>> {
    let reason = match (&node.not_promotable_because, waited, node.replay_lag_bytes) {
        (Some(reason), ..) => reason.clone(),
        (_, _, None) => node
            .note
            .clone()
            .unwrap_or("its position is unknown".into()),
        (_, Some(waited), Some(lag)) => {
            format!(
                "it lags by {}, and did not catch up within {}",
                format_bytes(lag),
                humantime::format_duration(waited)
            )
        }
        _ => {
            let trial = TrialCib::copy_from_cluster(&resource.id)?;
            if trial.play(&[(&node.name, INFINITY)])?.as_ref() != Some(&node.name) {
                return Ok(Some(
                    "Pacemaker would not promote it; see the constraints".into(),
                ));
            }
            let settled = [
                (&*node.name, PRIMARY_SCORE.into()),
                (old, REPLICA_SCORE.into()),
            ];
            let next = trial.play(&settled)?;
            return Ok(
                next.map(|next| format!("a constraint would then move the role on to {next}"))
            );
        }
    };
    Ok(Some(reason))
}

fn lost_slots<'a>(status: &'a ClusterStatus, node: &String) -> Vec<&'a str> {
    status
        .logical_slots
        .iter()
        .filter(|slot| !slot.ready_on.contains(node))
        .map(|slot| &*slot.name)
        .collect()
}

fn costs(status: &ClusterStatus, old: &str, new: &String, behind: &[String]) -> Vec<String> {
    let mut costs = vec![
        format!(
            "The sessions on {old} end, and writes pause until it has shut down and {new} is promoted."
        ),
        format!("No commit is lost, and {old} becomes a standby."),
    ];
    costs.extend(behind.iter().map(|node| {
        format!("{node} lags, and the shutdown may wait for it for wal_sender_timeout.")
    }));
    let lost = lost_slots(status, new).into_iter();
    costs.extend(lost.map(|slot| {
        format!("The logical slot {slot} is lost, and its subscriber must be set up anew.")
    }));
    costs
}

fn hand_over(resource: &Resource, new: &str) -> Result<()> {
    let set_score = |score: i64| {
        tools::set_attribute(
            new,
            &format!("master-{}", resource.id),
            Some(&score.to_string()),
        )
    };
    let outcome = tools::poll(PATIENCE, || {
        let cluster = Cluster::read(&resource.id)?;
        let node = cluster.node(new)?;
        match (node.role, node.score) {
            (Role::Primary, _) => return Ok(Some(())),
            (Role::Standby, Some(INFINITY)) => {}
            (Role::Standby, Some(score)) if score == i64::from(PRIMARY_SCORE) => {}
            // At first, and again if a monitor has put its own in the place.
            (Role::Standby, Some(0..)) => set_score(INFINITY)?,
            _ => bail!(
                "{new} has dropped out: {}",
                node.failure
                    .as_deref()
                    .or(node.status.as_deref())
                    .unwrap_or("see the status")
            ),
        }
        Ok(None)
    });
    let cluster = Cluster::read(&resource.id)?;
    let node = cluster.node(new)?;
    if node.score == Some(INFINITY) {
        let usual_score = match node.role {
            Role::Primary => PRIMARY_SCORE,
            _ => REPLICA_SCORE,
        };
        set_score(usual_score.into())?;
    }
    outcome?.with_context(|| {
        format!(
            "Pacemaker has not promoted {new} within {}",
            humantime::format_duration(PATIENCE)
        )
    })
}
