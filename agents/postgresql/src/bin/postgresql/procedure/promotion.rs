//! Taking the primary's role.

use std::cell::Cell;

use ocf_sdk::election::{self, Candidate, Grounds, PRIMARY_SCORE, Poll};
use ocf_sdk::{Error, Result, Score};

use super::standby::advance;
use super::{MOMENT, amend_memo, archive, perform, primary, wait, warn};
use crate::decide::promotion;
use crate::decide::standby::{Facts, Status};
use crate::model::{
    Action, Memo, Place, Point, Quorum, Replay, Replica, Report, Server, Source, Verdict,
};
use crate::node::{Call, Gather, Node};

/// How long a peer or the archive may deliver nothing before a candidate gives it up.
const PEER_STALL: u64 = 10_000;
const ARCHIVE_STALL: u64 = 3000;
const WAKING: u64 = 500;
/// For the standbys to find a new primary, before that falls back to fewer.
const RECONNECTING: u64 = 10_000;

struct Contender<'a, N> {
    node: &'a N,
    call: Call,
    has_tried_archive: Cell<bool>,
}

pub fn promote(node: &impl Node, call: &Call) -> Result {
    let policy = node.policy();
    if !policy.may_promote(&policy.node) {
        return Err(Error::attempt(
            "not promoted: this node is in never_promote",
        ));
    }
    let active = call.active_peers.clone().unwrap_or_else(|| node.peers());
    election::promote(
        &Contender {
            node,
            call: call.electing(),
            has_tried_archive: Cell::new(false),
        },
        &active,
    )?;
    // Commits would otherwise wait until the first monitor.
    if policy.falls_back && node.memo().awaited.0.len() < policy.sync_standbys {
        primary::tend(node, call, None).or_else(|error| warn(node, error))?;
    }
    Ok(())
}

impl<N: Node> Candidate for Contender<'_, N> {
    type Point = Point;
    type Footing = Facts;

    fn now(&self) -> u64 {
        self.node.now()
    }

    fn pause(&self, waited: u64) -> bool {
        self.node.pause(waited)
    }

    fn come_to_rest(&self) -> Result<Facts> {
        come_to_rest(self.node, &self.call)
    }

    fn poll(&self, facts: &Facts, peers: &[String]) -> Result<Poll<Point>> {
        let reports = reports(self.node, facts, peers)?;
        let verdict = vote(self.node, &self.call, facts, &reports)?.ok_or_else(unplaced)?;
        Ok(Poll {
            record: facts.record().cloned(),
            reports,
            verdict,
        })
    }

    /// A standby can stream from another, so the candidate need not be the one that was furthest.
    fn catch_up(&self, peer: &str, goal: Point) -> Result {
        let follow = Action::Follow {
            node: peer.into(),
            is_primary: false,
            uses_archive: false,
        };
        // The position on an abandoned timeline may be higher than the goal, so it counts only while streaming.
        let has_enough =
            |replica: &Replica| replica.lag.is_some() && replica.received >= Some(goal.lsn);
        if take_in(self.node, follow, PEER_STALL, has_enough)? {
            return Ok(());
        }
        if self.node.policy().may_promote(&peer.into()) {
            perform(
                self.node,
                &[Action::Score(peer.into(), Score::Preference(PRIMARY_SCORE))],
            )?;
        }
        Err(Error::attempt(format!(
            "{peer} has more WAL, which cannot be fetched"
        )))
    }

    fn take_over(&self, facts: &Facts, poll: &Poll<Point>, grounds: Grounds) -> Result<bool> {
        let node = self.node;
        let own = facts.place.as_ref().ok_or_else(unplaced)?;
        if !grounds.is_lossy || !own.has_archive || self.has_tried_archive.replace(true) {
            return take_over(node, facts, own, &poll.reports, grounds).map(|()| true);
        }
        // The archive may have what no standby has received. At first the server is still idle from before.
        let awake_at = node.now() + WAKING;
        let is_idle = |replica: &Replica| replica.replay == Replay::Idle && node.now() >= awake_at;
        take_in(
            node,
            Action::Rest { uses_archive: true },
            ARCHIVE_STALL,
            is_idle,
        )
        .map(|_| false)
    }
}

fn unplaced() -> Error {
    Error::attempt("the position of the server is unknown")
}

fn come_to_rest(node: &impl Node, call: &Call) -> Result<Facts> {
    let patience = |_: &Facts, status: &Status| match status {
        Status::Settling | Status::Busy(_) => u64::MAX,
        Status::Connecting => MOMENT,
        _ => 0,
    };
    match advance(node, call, None, patience)? {
        (facts, Status::AtRest) => Ok(facts),
        (
            _,
            Status::Busy(reason)
            | Status::Unfit(reason)
            | Status::Beyond(reason)
            | Status::Failed(reason),
        ) => Err(Error::attempt(reason)),
        (
            Facts {
                server: Server::Silent(silence),
                ..
            },
            _,
        ) => Err(Error::attempt(silence.reason())),
        (Facts { cluster: None, .. }, _) => node
            .record()
            .and(Err(Error::attempt("the cluster does not answer"))),
        _ => Err(Error::attempt(
            "the server did not finish replaying its WAL",
        )),
    }
}

pub fn reports(
    node: &impl Gather,
    facts: &Facts,
    peers: &[String],
) -> Result<Vec<(String, Report)>> {
    node.reports(peers, facts.record().map_or(0, |record| record.term))
}

pub fn vote(
    node: &impl Gather,
    call: &Call,
    facts: &Facts,
    reports: &[(String, Report)],
) -> Result<Option<Verdict>> {
    let is_empty = facts.place.as_ref().is_some_and(|own| own.is_fresh);
    let is_first = is_empty && facts.record().is_none_or(|record| record.term == 0);
    let expected = if is_first {
        node.expected_peers()?
    } else {
        Vec::new()
    };
    let is_in_doubt = promotion::needs_majority(facts) && 2 * node.member_count()? <= call.nodes;
    promotion::verdict(facts, reports, call.nodes, &expected, is_in_doubt)
        .map(|it| it.or_forced(|| node.is_forced()))
        .transpose()
}

/// Lets the standby take in WAL until it `has_enough`. It may take long, as long as it keeps moving.
fn take_in(
    node: &impl Node,
    source: Action,
    stall: u64,
    has_enough: impl Fn(&Replica) -> bool,
) -> Result<bool> {
    amend_memo(node, |memo| {
        (memo.source, memo.published) = (Source::Peer, None)
    })?;
    node.act(&source)?;
    let mut reached = None;
    let mut is_done = false;
    loop {
        let has_moved = wait(node, stall, || {
            let Server::Standby(replica) = node.server() else {
                return Ok(false);
            };
            is_done = has_enough(&replica);
            let now = Some((replica.replayed, replica.received));
            Ok(std::mem::replace(&mut reached, now) != now || is_done)
        })?;
        if is_done || !has_moved || !node.pause(stall / 100) {
            return Ok(is_done);
        }
    }
}

fn take_over(
    node: &impl Node,
    facts: &Facts,
    own: &Place,
    heard: &[(String, Report)],
    grounds: Grounds,
) -> Result {
    let timeline = node.free_timeline(promotion::highest_timeline(own, facts.record()));
    let (record, followers) =
        promotion::record(&facts.policy, own, facts.record(), heard, timeline);
    let term = record.term;
    let witnesses = record.witnesses.clone();
    let quorum = witnesses.clone().map(|nodes| Quorum {
        count: record.spare + 1,
        nodes,
    });
    let mut memo = Memo {
        term,
        is_async_primary: witnesses.is_none(),
        ..node.memo().cleared()
    };
    if matches!(&facts.server, Server::Standby(replica) if replica.archives) {
        match archive::inherit(node, own, facts.record(), timeline) {
            Ok(inheritance) => memo.archive.inheritance = inheritance,
            Err(error) => warn(node, error)?,
        }
    }
    let mut actions = vec![Action::Inform(format!(
        "promoting at {}, because {}",
        own.point, grounds.reason
    ))];
    actions.push(Action::WriteRecord(record));
    actions.push(quorum.map_or(Action::HandBackSettings, Action::RequireStandbys));
    let awaited = if followers.is_empty() && facts.policy.is_strict() {
        node.peers()
    } else {
        followers
    };
    actions.extend([
        Action::ProvideSlots(node.peers()),
        Action::HoldSubscribers(awaited),
    ]);
    actions.extend([
        Action::Promote {
            timeline,
            from: own.point,
        },
        Action::Relax,
    ]);
    // The other nodes of a new cluster cannot connect before there is a role for them.
    actions.extend((term == 1).then_some(Action::ProvideRole));
    actions.push(Action::Announce {
        term,
        lead: Default::default(),
    });
    actions.extend((grounds == election::FORCED).then_some(Action::RevokeOverrides));
    perform(node, &actions)?;
    memo.awaited = (witnesses.unwrap_or_default(), node.now() + RECONNECTING);
    node.remember(&memo)
}
