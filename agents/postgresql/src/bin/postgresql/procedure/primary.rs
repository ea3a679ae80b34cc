//! Keeping the primary's role, and giving it up.

use ocf_sdk::Result;

use super::{MOMENT, amend_memo, archive, carry_out, perform, reach_server, start, wait, warn};
use crate::decide::primary;
use crate::model::{Action, Disk, Memo, Point, Record, Server};
use crate::node::{Call, Node, Role};

pub fn perform_if_up(node: &impl Node, call: &Call, actions: &[Action]) -> Result {
    if matches!(reach_server(node, call)?, Server::Primary(_)) {
        perform(node, actions)
    } else {
        Ok(())
    }
}

/// The primary's upkeep.
pub fn tend(node: &impl Node, call: &Call, mut first: Option<Server>) -> Result {
    let policy = node.policy();
    let is_expected = call.primary == Role::At(policy.node.clone());
    let round = || {
        let server = first.take().map_or_else(|| reach_server(node, call), Ok)?;
        let Server::Primary(facts) = &server else {
            return Ok(true);
        };
        let old = node.memo();
        let peers = node.peers();
        let view = primary::View {
            policy: &policy,
            server: facts,
            peers: &peers,
            memo: &old,
            now: node.now(),
        };
        if view.is_tended() {
            return Ok(true);
        }
        let memo = Memo {
            lacks_fencing: policy.falls_back && !node.has_fencing()?,
            ..old.clone()
        };
        let view = primary::View {
            memo: &memo,
            ..view
        };
        let details = primary::Details {
            record: node.record()?,
            place: node.place(&server, false)?,
            oldest: node.oldest_wal(),
            departed: if view.misses_peers() {
                node.departed_peers().unwrap_or_default()
            } else {
                Vec::new()
            },
            is_expected,
        };
        let decision = primary::next(&view, &details);
        carry_out(node, &old, &decision.memo, &decision.actions).map(|()| !decision.is_unfinished)
    };
    wait(node, MOMENT, round).map(drop)
}

/// A clean shutdown first hands all WAL to the standbys that are connected.
pub fn demote(node: &impl Node, call: &Call, stop_follows: bool) -> Result {
    let or_warn = |outcome: Result| outcome.or_else(|error| warn(node, error));
    or_warn(note_lapse(node))?;
    perform(node, &[Action::ShutDown, Action::WithdrawLead])?;
    archive::hand_over(node, call.active_peers.clone().unwrap_or_default())?;
    if stop_follows {
        or_warn(close_record(node))?;
        amend_memo(node, |memo| memo.is_async_primary = false)
    } else {
        start(
            node,
            &Call {
                primary: Role::Vacant,
                ..call.clone()
            },
        )
    }
}

/// The guarantee may have been lifted since the last monitor.
fn note_lapse(node: &impl Node) -> Result {
    let policy = node.policy();
    let memo = node.memo();
    let peers = node.peers();
    let Some(Server::Primary(server)) = policy.is_sync.then(|| node.server()) else {
        return Ok(());
    };
    let view = primary::View {
        policy: &policy,
        server: &server,
        peers: &peers,
        memo: &memo,
        now: node.now(),
    };
    if view.is_tended() {
        return Ok(());
    }
    let record = node
        .record()?
        .filter(|record| record.node == policy.node && view.breaks(record));
    record.map_or(Ok(()), |record| {
        node.act(&Action::WriteRecord(record.lapsed()))
    })
}

/// This node will be absent from the election, so the record has to speak for it.
fn close_record(node: &impl Node) -> Result {
    let (Disk::Whole(stored), Some(record)) = (node.disk()?, node.record()?) else {
        return Ok(());
    };
    if record.node != node.policy().node {
        return Ok(());
    } else if !stored.was_primary {
        return raise_floor(node, record);
    }
    // Only the shutdown checkpoint lies beyond its own beginning.
    let end = Point {
        lsn: stored.checkpoint.lsn + 1,
        ..stored.checkpoint
    };
    node.act(&Action::WriteRecord(Record {
        end: Some(end),
        ..record
    }))
}

/// Without witnesses, a standby that was streaming would be promoted whatever it lacks. That is for a node that is lost,
/// not for one whose disk still has every commit.
pub fn record_last_commit(node: &impl Node) -> Result {
    node.record()?
        .map_or(Ok(()), |record| raise_floor(node, record))
}

fn raise_floor(node: &impl Node, record: Record) -> Result {
    let is_open = record.term > 0
        && record.witnesses.is_none()
        && record.end.is_none()
        && !record.is_restored;
    if record.node != node.policy().node || !is_open {
        return Ok(());
    }
    match node
        .last_commit()
        .filter(|point| point.timeline == record.timeline && *point > record.floor)
    {
        Some(floor) => node.act(&Action::WriteRecord(Record { floor, ..record })),
        None => Ok(()),
    }
}
