//! Moving the primary's role on request.
//!
//! The successor's promotion score is raised, and no constraint is made. The agent overwrites that score, so nothing stays
//! behind even if this command is killed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ocf_sdk::election::{PRIMARY_SCORE, REPLICA_SCORE};

use crate::cluster::{Cluster, INFINITY, Role};
use crate::dialogue::{Consent, bytes, say};
use crate::resource::Resource;
use crate::scheduler::Rehearsal;
use crate::status::{Member, Status, assess, server};
use crate::tools;

/// The advised timeouts of a demote and a promote, and some more.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn run(
    resource: &Resource,
    wanted: Option<String>,
    max_lag: Duration,
    consent: &Consent,
) -> Result<()> {
    let check = |wanted: Option<&str>| check(resource, wanted, max_lag).context("no switchover");
    let (old, new, costs) = check(wanted.as_deref())?;
    if !consent.ask(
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

/// The old primary, the new one, and the costs.
fn check(
    resource: &Resource,
    wanted: Option<&str>,
    max_lag: Duration,
) -> Result<(String, String, Vec<String>)> {
    let (cluster, survey) = resource.look(false)?;
    cluster.ensure_in_charge()?;
    wanted.map(|name| cluster.node(name)).transpose()?;
    let old = cluster
        .primary()
        .context("there is no primary; the status says why")?
        .name
        .clone();
    ensure!(wanted != Some(&old), "{old} is the primary already");
    let mark = server(&survey, &old)
        .with_context(|| format!("the server on {old} cannot be asked"))?
        .received;

    // A standby that has stalled may lag by only a few bytes, so it has to show that it moves.
    let mut status = assess(&cluster, &survey);
    let mut behind = Vec::new();
    tools::poll(max_lag, || {
        let (cluster, survey) = resource.look(false)?;
        status = assess(&cluster, &survey);
        let is_behind =
            |node: &&Member| server(&survey, &node.name).is_none_or(|own| own.replayed < mark);
        behind = status
            .nodes
            .iter()
            .filter(|node| node.streaming)
            .filter(is_behind)
            .map(|it| it.name.clone())
            .collect();
        Ok(
            (behind.is_empty() || wanted.is_some_and(|name| !behind.iter().any(|it| it == name)))
                .then_some(()),
        )
    })?;
    let mut standbys: Vec<&Member> = status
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
        match obstacle(
            resource,
            &old,
            node,
            behind.contains(&node.name).then_some(max_lag),
        )? {
            Some(reason) => obstacles.push(format!("{}: {reason}", node.name)),
            None => {
                return Ok((
                    old.clone(),
                    node.name.clone(),
                    costs(&status, &old, &node.name, &behind),
                ));
            }
        }
    }
    Err(anyhow!(if obstacles.is_empty() {
        "there is no standby".into()
    } else {
        obstacles.join("; ")
    }))
}

fn obstacle(
    resource: &Resource,
    old: &str,
    node: &Member,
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
                bytes(lag),
                humantime::format_duration(waited)
            )
        }
        _ => {
            let rehearsal = Rehearsal::begin(&resource.id)?;
            if rehearsal.play(&[(&node.name, INFINITY)])?.as_ref() != Some(&node.name) {
                return Ok(Some(
                    "Pacemaker would not promote it; see the constraints".into(),
                ));
            }
            let settled = [
                (&*node.name, PRIMARY_SCORE.into()),
                (old, REPLICA_SCORE.into()),
            ];
            let next = rehearsal.play(&settled)?;
            return Ok(
                next.map(|next| format!("a constraint would then move the role on to {next}"))
            );
        }
    };
    Ok(Some(reason))
}

fn lost_slots<'a>(status: &'a Status, node: &String) -> Vec<&'a str> {
    status
        .logical_slots
        .iter()
        .filter(|slot| !slot.ready_on.contains(node))
        .map(|slot| &*slot.name)
        .collect()
}

fn costs(status: &Status, old: &str, new: &String, behind: &[String]) -> Vec<String> {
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
                    .as_ref()
                    .or(node.status.as_ref())
                    .map_or("see the status", |it| it)
            ),
        }
        Ok(None)
    });
    let cluster = Cluster::read(&resource.id)?;
    let node = cluster.node(new)?;
    if node.score == Some(INFINITY) {
        set_score(
            if node.role == Role::Primary {
                PRIMARY_SCORE
            } else {
                REPLICA_SCORE
            }
            .into(),
        )?;
    }
    outcome?.with_context(|| {
        format!(
            "Pacemaker has not promoted {new} within {}",
            humantime::format_duration(PATIENCE)
        )
    })
}
