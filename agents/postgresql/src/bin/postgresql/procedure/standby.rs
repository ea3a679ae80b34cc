//! Bringing a node up as a standby, and keeping it one.

use ocf_sdk::{Error, Result};

use super::{MOMENT, amend_memo, carry_out, reach_server, warn};
use crate::decide::standby::{self, Cluster, Facts, Status};
use crate::model::{Action, Disk, Place, Reach, Record, Repair, Replica, Server};
use crate::node::{Call, Gather, Node, Purpose, Role};

/// How long a start or a notification waits for work in the background. A failover cannot begin meanwhile.
const GRACE: u64 = 8000;
/// For how long one answer of the cluster serves.
const FRESH: u64 = 1000;

fn survey_cluster(
    node: &impl Gather,
    call: &Call,
    is_down: bool,
    is_repaired: bool,
) -> Result<Cluster> {
    let record = node.record()?;
    let lead = match (
        record
            .as_ref()
            .filter(|record| record.node != node.policy().node),
        &call.primary,
    ) {
        (Some(record), Role::Unknown) => node.lead(record)?,
        // Pacemaker announces a promotion also when it has failed, and before its attributes have arrived.
        (Some(record), Role::At(primary)) if *primary == record.node => Some(Default::default()),
        _ => None,
    };
    // A failover does not wait for this question.
    let may_copy_now = lead.is_some() && (call.purpose == Purpose::Monitor || is_down);
    // A copy can end after its source has gone, and meets the request all the same.
    Ok(Cluster {
        record,
        lead,
        copy_request: if may_copy_now || is_repaired {
            node.copy_request()?
        } else {
            None
        },
    })
}

/// Gathers what a standby's next step depends on. `known` is a recent answer of the cluster.
pub fn survey(
    node: &impl Gather,
    call: &Call,
    server: Server,
    known: Option<Cluster>,
) -> Result<Facts> {
    let memo = node.memo();
    let now = node.now();
    let is_routine = standby::is_routine(&server, &memo, now) && call.purpose != Purpose::Change;
    let repair = matches!(server, Server::Down(_))
        .then(|| node.repair())
        .flatten();
    let is_repaired = repair == Some(Repair::Done);
    let ask = || survey_cluster(node, call, matches!(server, Server::Down(_)), is_repaired).ok();
    let cluster = if is_routine {
        None
    } else {
        known.filter(|_| !is_repaired).or_else(ask)
    };
    let primary = cluster
        .as_ref()
        .and_then(|cluster| cluster.record.as_ref().filter(|_| cluster.lead.is_some()));
    let is_down = matches!(server, Server::Down(_)) && repair.is_none();
    let disk = is_down.then(|| node.disk()).transpose()?;
    let room = node.room();
    let place = match &server {
        Server::Down(_) if matches!(disk, Some(Disk::Whole(_))) && !room.is_writable() => {
            let reach = node.last_commit().map_or(Reach::Unknown, Reach::AtMost);
            Some(Place {
                reach,
                ..node.place(&server, false)?
            })
        }
        Server::Recovering(_) => Some(node.place(&server, true)?),
        Server::Standby(Replica { lag: None, .. }) => Some(node.place(&server, primary.is_none())?),
        _ => None,
    };
    let asks_history = |record: &&Record| {
        place
            .as_ref()
            .is_some_and(|own| standby::needs_history(record, own, &memo))
    };
    Ok(Facts {
        policy: node.policy(),
        disk,
        room,
        complaint: (is_down && memo.launched.is_some())
            .then(|| node.complaint())
            .flatten(),
        history: primary
            .filter(|_| call.awaits_streaming)
            .filter(asks_history)
            .and_then(|record| node.history(record)),
        is_electing: call.is_electing,
        now,
        memo,
        server,
        repair,
        place,
        cluster,
    })
}

/// Takes a standby's steps while `patience` allows so many milliseconds for the status that it has reached.
pub fn advance(
    node: &impl Node,
    call: &Call,
    mut first: Option<Facts>,
    patience: impl Fn(&Facts, &Status) -> u64,
) -> Result<(Facts, Status)> {
    let began = node.now();
    let mut known: Option<(Cluster, u64)> = None;
    loop {
        let recent = known.take().filter(|(_, at)| node.now() < at + FRESH);
        let asked_at = recent.as_ref().map_or(node.now(), |(_, at)| *at);
        let facts = match first.take() {
            Some(facts) => facts,
            None => match survey(
                node,
                call,
                reach_server(node, call)?,
                recent.map(|(cluster, _)| cluster),
            ) {
                // The server may have gone on between two questions.
                Err(_) if node.now() < began + MOMENT && node.pause(node.now() - began) => continue,
                facts => facts?,
            },
        };
        let decision = standby::next(&facts);
        carry_out(node, &facts.memo, &decision.memo, &decision.actions)?;
        let wrote = decision
            .actions
            .iter()
            .any(|it| matches!(it, Action::Claim(_) | Action::WriteRecord(_)));
        known = facts
            .cluster
            .clone()
            .filter(|_| !wrote)
            .map(|cluster| (cluster, asked_at));
        let facts = Facts {
            memo: decision.memo,
            ..facts
        };
        let waited = node.now() - began;
        let has_launched = matches!(decision.actions.last(), Some(Action::Launch { .. }));
        let pause = if decision.actions.is_empty() {
            waited
        } else {
            0
        };
        if (waited >= patience(&facts, &decision.status) && !has_launched) || !node.pause(pause) {
            return Ok((facts, decision.status));
        }
    }
}

/// The patience of an action that would like to leave a streaming standby behind.
fn until_joined(call: &Call, limit: u64) -> impl Fn(&Facts, &Status) -> u64 {
    let limit = limit.min(call.time / 2);
    move |facts, status| match status {
        Status::Connecting
            if call.awaits_streaming && facts.now < facts.memo.progress.1 + MOMENT =>
        {
            limit
        }
        Status::Settling | Status::Busy(_) => limit,
        _ => 0,
    }
}

pub fn start(node: &impl Node, call: &Call) -> Result {
    amend_memo(node, |memo| *memo = memo.cleared())?;
    match advance(node, call, None, until_joined(call, GRACE)) {
        Ok((_, Status::Failed(reason))) => Err(Error::attempt(reason)),
        Ok((_, Status::Beyond(reason))) => Err(Error::host(reason)),
        Ok(_) => Ok(()),
        // Without the cluster's tools it can still be a standby; promote will insist on them.
        Err(error) if !matches!(node.server(), Server::Down(_)) => warn(node, error),
        Err(error) => Err(error),
    }
}

/// A standby's part in the notification before a promotion: telling the candidate how far it has got.
pub fn report(node: &impl Node, call: &Call) -> Result {
    amend_memo(node, |memo| memo.published = None)?;
    let patience = |facts: &Facts, status: &Status| {
        let is_final = facts.memo.published.is_some()
            && matches!(
                facts.place,
                Some(Place {
                    reach: Reach::At(_),
                    ..
                })
            );
        if *status == Status::Settling && !is_final {
            MOMENT
        } else {
            0
        }
    };
    advance(node, call, None, patience).map(drop)
}

/// A standby's part in the notification after a promotion. Clients wait for what comes next, such as their address.
pub fn follow(node: &impl Node, call: &Call) -> Result {
    let patience = |facts: &Facts, status: &Status| match status {
        // A new cluster has no clients yet, and is whole at once if its database is small.
        _ if facts.record().is_some_and(|record| record.term == 1) => {
            until_joined(call, GRACE)(facts, status)
        }
        Status::Busy(_) => 0,
        _ => until_joined(call, MOMENT)(facts, status),
    };
    advance(node, call, None, patience).map(drop)
}

/// A standby's upkeep after a monitor. Returns whether it had anything to do.
pub fn maintain(node: &impl Node, call: &Call, facts: Facts) -> Result<bool> {
    let decision = standby::next(&facts);
    if decision.actions.is_empty() {
        return carry_out(node, &facts.memo, &decision.memo, &[]).map(|()| false);
    }
    let joined = until_joined(call, MOMENT);
    // A monitor that waits holds up the next action on its node.
    let patience = |facts: &Facts, status: &Status| match (&facts.server, &facts.repair) {
        (Server::Recovering(_), _) | (_, Some(Repair::Running(_))) => 0,
        _ => joined(facts, status),
    };
    advance(node, call, Some(facts), patience).map(|_| true)
}
