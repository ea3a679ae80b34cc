//! Keeping the primary's role, and giving it up.

use ocf_sdk::Result;
use ocfkit_pg_survey::Policy;

use super::archive;
use super::standby::start;
use super::steps::{
    SHORT_WAIT, apply_decision, perform, query_server, update_memo, wait_until, warn_on_error,
};
use crate::decide::primary::{self, PrimaryDetails, PrimaryView};
use crate::model::{Action, DataDirectory, Memo, PromotionRecord, ServerState, WalPoint};
use crate::node::{ActionCall, Node, PrimaryRole};
use crate::seeded::is_seeded;

pub fn perform_if_up(node: &impl Node, call: &ActionCall, actions: &[Action]) -> Result {
    if matches!(query_server(node, call)?, ServerState::Primary(_)) {
        perform(node, actions)
    } else {
        Ok(())
    }
}

/// The primary's upkeep, in as many rounds as it needs. The first uses `known_server`, if that is
/// given.
pub fn upkeep(
    node: &impl Node,
    call: &ActionCall,
    mut known_server: Option<ServerState>,
) -> Result {
    let policy = node.policy();
    wait_until(node, SHORT_WAIT, || {
        let server = match known_server.take() {
            Some(server) => server,
            None => query_server(node, call)?,
        };
        run_upkeep_round(node, call, &policy, &server)
    })?;
    Ok(())
}

/// Returns whether there is nothing more to do.
fn run_upkeep_round(
    node: &impl Node,
    call: &ActionCall,
    policy: &Policy,
    server: &ServerState,
) -> Result<bool> {
    let ServerState::Primary(primary) = server else {
        return Ok(true);
    };
    let old = node.memo();
    let peers = node.peers();
    let view = PrimaryView {
        policy,
        server: primary,
        peers: &peers,
        memo: &old,
        now: node.now(),
    };
    if view.is_up_to_date() {
        return Ok(true);
    }
    let memo = Memo {
        lacks_fencing: policy.falls_back && !node.has_fencing()?,
        ..old.clone()
    };
    let view = PrimaryView {
        memo: &memo,
        ..view
    };
    let details = PrimaryDetails {
        record: node.record()?,
        position: node.position(server, false)?,
        oldest: node.oldest_wal(),
        departed: if view.misses_peers() {
            node.departed_peers().unwrap_or_default()
        } else {
            Vec::new()
        },
        is_expected: call.primary == PrimaryRole::At(policy.node.clone()),
    };
    let decision = primary::decide(&view, &details);
    apply_decision(node, &old, &decision.memo, &decision.actions)?;
    Ok(!decision.is_unfinished)
}

/// A clean shutdown first hands all WAL to the standbys that are connected.
pub fn demote(node: &impl Node, call: &ActionCall, stop_follows: bool) -> Result {
    warn_on_error(node, record_lapse(node))?;
    perform(node, &[Action::ShutDown, Action::WithdrawAnnouncement])?;
    archive::hand_over(node, call.active_peers.clone().unwrap_or_default())?;
    if stop_follows {
        warn_on_error(node, close_record(node))?;
        update_memo(node, |memo| memo.is_async_primary = false)
    } else {
        start(
            node,
            &ActionCall {
                primary: PrimaryRole::Vacant,
                ..call.clone()
            },
        )
    }
}

/// The guarantee may have been lifted since the last monitor.
fn record_lapse(node: &impl Node) -> Result {
    let policy = node.policy();
    let memo = node.memo();
    let peers = node.peers();
    if !policy.is_sync {
        return Ok(());
    }
    let ServerState::Primary(server) = node.server() else {
        return Ok(());
    };
    let view = PrimaryView {
        policy: &policy,
        server: &server,
        peers: &peers,
        memo: &memo,
        now: node.now(),
    };
    if view.is_up_to_date() {
        return Ok(());
    }
    if let Some(record) = node.record()?
        && record.node == policy.node
        && view.breaks_guarantee(&record)
    {
        node.act(&Action::WriteRecord(record.into_lapsed()))?;
    }
    Ok(())
}

/// This node will be absent from the election, so the record has to speak for it.
fn close_record(node: &impl Node) -> Result {
    let data_directory = node.data_directory()?;
    let Some(record) = node.record()? else {
        return Ok(());
    };
    let DataDirectory::Whole(stored) = data_directory else {
        return Ok(());
    };
    if record.node != node.policy().node {
        return Ok(());
    } else if !stored.was_primary {
        return raise_floor(node, record);
    }
    // Only the shutdown checkpoint lies beyond its own beginning.
    let end = WalPoint {
        lsn: stored.checkpoint.lsn + 1,
        ..stored.checkpoint
    };
    node.act(&Action::WriteRecord(PromotionRecord {
        end: Some(end),
        ..record
    }))
}

/// Without witnesses, a standby that was streaming would be promoted whatever it lacks. That is for
/// a node that is lost, not for one whose disk still has every commit.
pub fn record_last_commit(node: &impl Node) -> Result {
    match node.record()? {
        Some(record) => raise_floor(node, record),
        None => Ok(()),
    }
}

fn raise_floor(node: &impl Node, record: PromotionRecord) -> Result {
    let is_open = record.term > 0
        && record.witnesses.is_none()
        && record.end.is_none()
        && !record.is_restored;
    if record.node != node.policy().node || !is_open {
        return Ok(());
    }
    if let Some(floor) = node.last_commit()
        && floor.timeline == record.timeline
        && floor > record.floor
        && !is_seeded("forgets-last-commit")
    {
        node.act(&Action::WriteRecord(PromotionRecord { floor, ..record }))?;
    }
    Ok(())
}
