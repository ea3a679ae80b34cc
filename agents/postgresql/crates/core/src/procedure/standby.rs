//! Bringing a node up as a standby, and keeping it one.

use ocf_sdk::{Error, Result};

use super::steps::{SHORT_WAIT, apply_decision, query_server, update_memo, warn};
use crate::decide::standby::{self, ClusterFacts, StandbyFacts, StandbyStatus};
use crate::model::{
    Action, Announcement, DataDirectory, DataExtent, DataPosition, RepairState, Replica,
    ServerState, Timed,
};
use crate::node::{ActionCall, Gather, Node, PrimaryRole, Purpose};

/// How long a start or a notification waits for work in the background. A failover cannot begin
/// meanwhile.
const BACKGROUND_WAIT: u64 = 8000;
/// For how long one answer of the cluster serves.
const CLUSTER_FACTS_MAX_AGE: u64 = 1000;

fn gather_cluster_facts(
    node: &impl Gather,
    call: &ActionCall,
    server: &ServerState,
    is_repaired: bool,
) -> Result<ClusterFacts> {
    let record = node.record()?;
    let of_peer = record
        .as_ref()
        .filter(|record| record.node != node.policy().node);
    let announcement = match (of_peer, &call.primary) {
        (Some(record), PrimaryRole::Unknown) => node.announcement(record)?,
        // Pacemaker announces a promotion also when it has failed, and before its attributes have
        // arrived.
        (Some(record), PrimaryRole::At(primary)) if *primary == record.node => {
            Some(Announcement::default())
        }
        _ => None,
    };
    // A failover does not wait for this question.
    let may_copy_now =
        announcement.is_some() && (call.purpose == Purpose::Monitor || server.is_down());
    // A copy can end after its source has gone, and meets the request all the same.
    let copy_request = if may_copy_now || is_repaired {
        node.copy_request()?
    } else {
        None
    };
    Ok(ClusterFacts {
        record,
        announcement,
        copy_request,
    })
}

/// Gathers what a standby's next step depends on. `known` is a recent answer of the cluster.
pub fn gather_facts(
    node: &impl Gather,
    call: &ActionCall,
    server: ServerState,
    known: Option<ClusterFacts>,
) -> Result<StandbyFacts> {
    let memo = node.memo();
    let now = node.now();
    let is_routine = standby::is_routine(&server, &memo, now) && call.purpose != Purpose::Change;
    let repair = if server.is_down() {
        node.repair()
    } else {
        None
    };
    let is_repaired = repair == Some(RepairState::Done);
    let cluster = if is_routine {
        None
    } else if known.is_some() && !is_repaired {
        known
    } else {
        gather_cluster_facts(node, call, &server, is_repaired).ok()
    };
    let primary = cluster
        .as_ref()
        .filter(|cluster| cluster.announcement.is_some())
        .and_then(|cluster| cluster.record.as_ref());

    let is_down_without_repair = server.is_down() && repair.is_none();
    let data_directory = is_down_without_repair
        .then(|| node.data_directory())
        .transpose()?;
    let has_data = matches!(data_directory, Some(DataDirectory::Whole(_)));
    let free_space = node.free_space();
    let position = match &server {
        ServerState::Down(_) if has_data && !free_space.is_writable() => {
            let reach = node
                .last_commit()
                .map_or(DataExtent::Unknown, DataExtent::AtMost);
            Some(DataPosition {
                reach,
                ..node.position(&server, false)?
            })
        }
        ServerState::Recovering(_) => Some(node.position(&server, true)?),
        ServerState::Standby(Replica { lag: None, .. }) => {
            Some(node.position(&server, primary.is_none())?)
        }
        _ => None,
    };

    let policy = node.policy();
    let complaint = if is_down_without_repair && memo.launched_with.is_some() {
        node.complaint()
    } else {
        None
    };
    let history = match (primary, &position) {
        (Some(record), Some(own))
            if call.awaits_streaming && standby::needs_history(record, own, &memo) =>
        {
            node.history(record)
        }
        _ => None,
    };
    Ok(StandbyFacts {
        policy,
        now,
        memo,
        server,
        repair,
        data_directory,
        free_space,
        complaint,
        position,
        cluster,
        history,
        is_electing: call.is_electing,
    })
}

/// Takes a standby's steps while `patience` allows so many milliseconds for the status that it has
/// reached.
pub fn advance(
    node: &impl Node,
    call: &ActionCall,
    mut known_facts: Option<StandbyFacts>,
    patience: impl Fn(&StandbyFacts, &StandbyStatus) -> u64,
) -> Result<(StandbyFacts, StandbyStatus)> {
    let began = node.now();
    let mut known_cluster: Option<Timed<ClusterFacts>> = None;
    loop {
        let recent = known_cluster
            .take()
            .filter(|known| node.now() < known.at + CLUSTER_FACTS_MAX_AGE);
        let asked_at = recent.as_ref().map_or(node.now(), |known| known.at);
        let gathered = match known_facts.take() {
            Some(facts) => Ok(facts),
            None => {
                let server = query_server(node, call)?;
                gather_facts(node, call, server, recent.map(|known| known.value))
            }
        };
        // The server may have gone on between two questions.
        if gathered.is_err() && node.now() < began + SHORT_WAIT && node.pause(node.now() - began) {
            continue;
        }
        let mut facts = gathered?;

        let decision = standby::decide(&facts);
        apply_decision(node, &facts.memo, &decision.memo, &decision.actions)?;
        facts.memo = decision.memo;
        let has_written_record = decision.actions.iter().any(|action| {
            matches!(
                action,
                Action::ClaimFirstPrimary(_) | Action::WriteRecord(_)
            )
        });
        if !has_written_record && let Some(cluster) = &facts.cluster {
            known_cluster = Some(Timed::new(cluster.clone(), asked_at));
        }

        let waited = node.now() - began;
        let has_launched = matches!(decision.actions.last(), Some(Action::Launch { .. }));
        let has_waited_enough = waited >= patience(&facts, &decision.status) && !has_launched;
        let idle_for = if decision.actions.is_empty() {
            waited
        } else {
            0
        };
        if has_waited_enough || !node.pause(idle_for) {
            return Ok((facts, decision.status));
        }
    }
}

/// The patience of an action that would like to leave a streaming standby behind.
fn patience_to_join(
    call: &ActionCall,
    limit: u64,
) -> impl Fn(&StandbyFacts, &StandbyStatus) -> u64 {
    let limit = limit.min(call.timeout_ms / 2);
    move |facts, status| match status {
        StandbyStatus::Connecting
            if call.awaits_streaming && facts.now < facts.memo.progress.at + SHORT_WAIT =>
        {
            limit
        }
        StandbyStatus::Settling | StandbyStatus::Busy(_) => limit,
        _ => 0,
    }
}

pub fn start(node: &impl Node, call: &ActionCall) -> Result {
    update_memo(node, |memo| *memo = memo.cleared())?;
    match advance(node, call, None, patience_to_join(call, BACKGROUND_WAIT)) {
        Ok((_, StandbyStatus::Failed(reason))) => Err(Error::attempt(reason)),
        Ok((_, StandbyStatus::BeyondRepair(reason))) => Err(Error::host(reason)),
        Ok(_) => Ok(()),
        // Without the cluster's tools it can still be a standby; promote will insist on them.
        Err(error) if !node.server().is_down() => warn(node, error),
        Err(error) => Err(error),
    }
}

/// A standby's part in the notification before a promotion: telling the candidate how far it has
/// got.
pub fn report(node: &impl Node, call: &ActionCall) -> Result {
    update_memo(node, |memo| memo.published = None)?;
    let patience = |facts: &StandbyFacts, status: &StandbyStatus| {
        let is_final = facts.memo.published.is_some()
            && matches!(
                facts.position,
                Some(DataPosition {
                    reach: DataExtent::At(_),
                    ..
                })
            );
        if *status == StandbyStatus::Settling && !is_final {
            SHORT_WAIT
        } else {
            0
        }
    };
    advance(node, call, None, patience).map(drop)
}

/// A standby's part in the notification after a promotion. Clients wait for what comes next, such
/// as their address.
pub fn follow(node: &impl Node, call: &ActionCall) -> Result {
    let patience = |facts: &StandbyFacts, status: &StandbyStatus| match status {
        // A new cluster has no clients yet, and is whole at once if its database is small.
        _ if facts.record().is_some_and(|record| record.term == 1) => {
            patience_to_join(call, BACKGROUND_WAIT)(facts, status)
        }
        StandbyStatus::Busy(_) => 0,
        _ => patience_to_join(call, SHORT_WAIT)(facts, status),
    };
    advance(node, call, None, patience).map(drop)
}

/// A standby's upkeep after a monitor. Returns whether it had anything to do.
pub fn maintain(node: &impl Node, call: &ActionCall, facts: StandbyFacts) -> Result<bool> {
    let decision = standby::decide(&facts);
    if decision.actions.is_empty() {
        return apply_decision(node, &facts.memo, &decision.memo, &[]).map(|()| false);
    }
    let joined = patience_to_join(call, SHORT_WAIT);
    // A monitor that waits holds up the next action on its node.
    let patience =
        |facts: &StandbyFacts, status: &StandbyStatus| match (&facts.server, &facts.repair) {
            (ServerState::Recovering(_), _) | (_, Some(RepairState::Running(_))) => 0,
            _ => joined(facts, status),
        };
    advance(node, call, Some(facts), patience).map(|_| true)
}
