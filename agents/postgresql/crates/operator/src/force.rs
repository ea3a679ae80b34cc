//! The override: promoting a node that the election refuses.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ocfkit_pg_survey::{LastPromotion, ServerReport};

use crate::cluster::{Cluster, Role};
use crate::dialogue::{Confirmation, format_bytes, say};
use crate::resource::Resource;
use crate::tools;

/// For a monitor to notice, and the advised timeout of a promote.
const PATIENCE: Duration = Duration::from_secs(180);

pub fn run(resource: &Resource, name: &str, confirmation: &Confirmation) -> Result<()> {
    let check = || check(resource, name).context("no override");
    if !confirmation.ask(
        &format!("{name} would be promoted against the election."),
        &check()?,
        check,
    )? {
        return Ok(());
    }
    let attribute = resource.attribute("force");
    tools::set_attribute(name, &attribute, Some("true"))?;
    let promoted = tools::poll(PATIENCE, || open_primary(resource));
    tools::set_attribute(name, &attribute, None)?;
    let promoted = promoted?
        .with_context(|| format!("Pacemaker has not promoted {name}; the override is withdrawn"))?;
    ensure!(
        promoted == name,
        "{promoted} was elected meanwhile; the override is withdrawn"
    );
    say(&format!("{name} is the primary."));
    Ok(())
}

/// Pacemaker can show a node as promoted while its promotion is under way, and still needs the
/// override.
fn open_primary(resource: &Resource) -> Result<Option<String>> {
    let cluster = Cluster::read(&resource.id)?;
    let Some(primary) = cluster.primary() else {
        return Ok(None);
    };
    let (_, survey) = resource.inspect()?;
    // A server that cannot be asked is taken at Pacemaker's word.
    let is_open = survey
        .server(&primary.name)
        .is_none_or(|server| server.is_primary);
    Ok(is_open.then(|| primary.name.clone()))
}

/// Fails unless the node can be promoted, and says what that would cost.
fn check(resource: &Resource, name: &str) -> Result<Vec<String>> {
    let (cluster, survey) = resource.inspect()?;
    cluster.ensure_in_charge()?;
    let node = cluster.node(name)?;
    if let Some(primary) = cluster.primary() {
        bail!(
            "{} is the primary; to move the role, do a switchover",
            primary.name
        );
    } else if let Some(ban) = &node.ban {
        bail!("the constraint {ban} forbids it");
    }
    ensure!(
        survey.policy.may_promote(&node.name),
        "{name} is in never_promote"
    );
    let own = survey.server(name).filter(|_| node.role == Role::Standby);
    let own = own.with_context(|| format!("no standby is open on {name}"))?;

    let mut costs = Vec::new();
    if let Some(reason) = &node.status {
        costs.push(format!("The election says: {reason}."));
    }
    if let Some(last) = &survey.last {
        costs.extend(losses(own, last));
    }
    for (other, answer) in &survey.servers {
        if let Ok(theirs) = answer
            && theirs.system == own.system
            && let Some(gap) = shortfall(own, theirs.timeline, theirs.received)
        {
            costs.push(format!(
                "{other} has {gap} that it lacks, and would be the better choice."
            ));
        }
    }
    costs.push(format!(
        "A node that has more is rewound, and its WAL is kept in {}.",
        survey.keep_dir.display()
    ));
    Ok(costs)
}

/// What is lost if this server takes over from the last primary.
fn losses(own: &ServerReport, last: &LastPromotion) -> Vec<String> {
    if last.system != own.system {
        return vec![format!(
            "It holds ANOTHER DATABASE than the last primary {}, whose data is given up.",
            last.node
        )];
    }
    let mut losses = Vec::new();
    let (timeline, end) = last.reached;
    if let Some(gap) = shortfall(own, timeline, end) {
        losses.push(format!("It lacks at least {gap}. Those commits ARE LOST."));
    }
    if !last.is_closed {
        losses.push(format!(
            "Commits of {} that it never received ARE LOST.",
            last.node
        ));
    }
    losses
}

/// What a server lacks of the WAL up to `end` on `timeline`, in words.
fn shortfall(own: &ServerReport, timeline: u32, end: u64) -> Option<String> {
    if timeline > own.timeline {
        Some(format!("all of timeline {timeline}"))
    } else if timeline == own.timeline && end > own.received {
        Some(format!("{} of WAL", format_bytes(end - own.received)))
    } else {
        None
    }
}
