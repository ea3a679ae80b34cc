//! The override: promoting a node that the election refuses.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::cluster::{Cluster, Role};
use crate::dialogue::{Consent, bytes, say};
use crate::resource::Resource;
use crate::status::server;
use crate::tools;

/// For a monitor to notice, and the advised timeout of a promote.
const PATIENCE: Duration = Duration::from_secs(180);

pub fn run(resource: &Resource, name: &str, consent: &Consent) -> Result<()> {
    let check = || check(resource, name).context("no override");
    if !consent.ask(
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

/// Pacemaker can show a node as promoted while its promotion is under way, and still needs the override.
fn open_primary(resource: &Resource) -> Result<Option<String>> {
    let cluster = Cluster::read(&resource.id)?;
    let Some(primary) = cluster.primary() else {
        return Ok(None);
    };
    let (_, survey) = resource.look(false)?;
    // A server that cannot be asked is taken at Pacemaker's word.
    let is_open = server(&survey, &primary.name).is_none_or(|server| server.is_primary);
    Ok(is_open.then(|| primary.name.clone()))
}

fn check(resource: &Resource, name: &str) -> Result<Vec<String>> {
    let (cluster, survey) = resource.look(false)?;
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
    let own = server(&survey, name).filter(|_| node.role == Role::Standby);
    let own = own.with_context(|| format!("no standby is open on {name}"))?;

    let shortfall = |(timeline, end): (u32, u64)| match () {
        () if timeline > own.timeline => Some(format!("all of timeline {timeline}")),
        () => (timeline == own.timeline && end > own.received)
            .then(|| format!("{} of WAL", bytes(end - own.received))),
    };
    let mut costs: Vec<String> = node
        .status
        .iter()
        .map(|reason| format!("The election says: {reason}."))
        .collect();
    match &survey.last {
        Some(last) if last.system != own.system => {
            costs.push(format!(
                "It holds ANOTHER DATABASE than the last primary {}, whose data is given up.",
                last.node
            ));
        }
        Some(last) => {
            costs.extend(
                shortfall(last.reached)
                    .map(|gap| format!("It lacks at least {gap}. Those commits ARE LOST.")),
            );
            costs.extend(
                (!last.is_closed)
                    .then(|| format!("Commits of {} that it never received ARE LOST.", last.node)),
            );
        }
        None => {}
    }
    for (other, theirs) in survey
        .servers
        .iter()
        .filter_map(|(other, answer)| Some((other, answer.as_ref().ok()?)))
    {
        let gap =
            shortfall((theirs.timeline, theirs.received)).filter(|_| theirs.system == own.system);
        costs.extend(gap.map(|gap| {
            format!("{other} has {gap} that it lacks, and would be the better choice.")
        }));
    }
    costs.push(format!(
        "A node that has more is rewound, and its WAL is kept in {}.",
        survey.keep_dir.display()
    ));
    Ok(costs)
}
