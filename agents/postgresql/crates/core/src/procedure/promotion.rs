//! Taking the primary's role.

use std::cell::Cell;

use ocf_sdk::election::{self, Candidate, Justification, PRIMARY_SCORE, VoteCount};
use ocf_sdk::{Error, Result, Score};

use super::standby::advance;
use super::steps::{SHORT_WAIT, perform, update_memo, wait_until, warn, warn_on_error};
use super::{archive, primary};
use crate::decide::promotion;
use crate::decide::standby::{StandbyFacts, StandbyStatus};
use crate::model::{
    Action, Announcement, AwaitedStandbys, DataPosition, Memo, PositionReport, Quorum, Replay,
    Replica, ServerState, StreamSource, Verdict, WalPoint,
};
use crate::node::{ActionCall, Gather, Node};

/// How long a peer or the archive may deliver nothing before a candidate gives it up.
const PEER_STALL: u64 = 10_000;
const ARCHIVE_STALL: u64 = 3000;
/// For a standby to notice a new restore_command.
const WAKE_UP_TIME: u64 = 500;
/// For the standbys to find a new primary, before that falls back to fewer.
const RECONNECT_TIME: u64 = 10_000;

/// This node, as the SDK's election sees it.
struct LocalCandidate<'a, N> {
    node: &'a N,
    call: ActionCall,
    has_tried_archive: Cell<bool>,
}

pub fn promote(node: &impl Node, call: &ActionCall) -> Result {
    let policy = node.policy();
    if !policy.may_promote(&policy.node) {
        return Err(Error::attempt(
            "not promoted: this node is in never_promote",
        ));
    }
    let active = call.active_peers.clone().unwrap_or_else(|| node.peers());
    let candidate = LocalCandidate {
        node,
        call: call.for_election(),
        has_tried_archive: Cell::new(false),
    };
    election::promote(&candidate, &active)?;
    // Commits would otherwise wait until the first monitor.
    if policy.falls_back && node.memo().awaited.nodes.len() < policy.sync_standbys {
        warn_on_error(node, primary::upkeep(node, call, None))?;
    }
    Ok(())
}

impl<N: Node> Candidate for LocalCandidate<'_, N> {
    type Point = WalPoint;
    type FinalState = StandbyFacts;

    fn now_ms(&self) -> u64 {
        self.node.now()
    }

    fn pause(&self, waited: u64) -> bool {
        self.node.pause(waited)
    }

    fn stop_receiving(&self) -> Result<StandbyFacts> {
        stop_receiving(self.node, &self.call)
    }

    fn count_votes(&self, facts: &StandbyFacts, peers: &[String]) -> Result<VoteCount<WalPoint>> {
        let reports = self.node.reports(peers, facts.term())?;
        let verdict = vote(self.node, &self.call, facts, &reports)?.ok_or_else(unknown_position)?;
        Ok(VoteCount {
            record: facts.record().cloned(),
            reports,
            verdict,
        })
    }

    /// A standby can stream from another, so the candidate need not be the one that was furthest.
    fn catch_up(&self, peer: &str, &goal: &WalPoint) -> Result {
        let follow = Action::Follow {
            node: peer.into(),
            is_primary: false,
            uses_archive: false,
        };
        // The position on an abandoned timeline may be higher than the goal, so it counts only
        // while streaming.
        let has_enough =
            |replica: &Replica| replica.lag.is_some() && replica.received >= Some(goal.lsn);
        if fetch_wal(self.node, follow, PEER_STALL, has_enough)? {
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

    fn take_over(
        &self,
        facts: &StandbyFacts,
        poll: &VoteCount<WalPoint>,
        grounds: Justification,
    ) -> Result<bool> {
        let node = self.node;
        let own = facts.position.as_ref().ok_or_else(unknown_position)?;
        let tries_archive = grounds.is_lossy && own.has_archive && !self.has_tried_archive.get();
        if !tries_archive {
            take_over(node, facts, own, &poll.reports, grounds)?;
            return Ok(true);
        }
        self.has_tried_archive.set(true);
        // The archive may have what no standby has received. At first the server is still idle from
        // before.
        let awake_at = node.now() + WAKE_UP_TIME;
        let is_idle = |replica: &Replica| replica.replay == Replay::Idle && node.now() >= awake_at;
        let use_archive = Action::StopStreaming { uses_archive: true };
        fetch_wal(node, use_archive, ARCHIVE_STALL, is_idle)?;
        Ok(false)
    }
}

fn unknown_position() -> Error {
    Error::attempt("the position of the server is unknown")
}

/// Stops streaming and replays the WAL at hand, so that the node's position is final.
fn stop_receiving(node: &impl Node, call: &ActionCall) -> Result<StandbyFacts> {
    let patience = |_: &StandbyFacts, status: &StandbyStatus| match status {
        StandbyStatus::Settling | StandbyStatus::Busy(_) => u64::MAX,
        StandbyStatus::Connecting => SHORT_WAIT,
        _ => 0,
    };
    let (facts, status) = advance(node, call, None, patience)?;
    let reason = match (status, &facts.server) {
        (StandbyStatus::AtRest, _) => return Ok(facts),
        (
            StandbyStatus::Busy(reason)
            | StandbyStatus::Unfit(reason)
            | StandbyStatus::BeyondRepair(reason)
            | StandbyStatus::Failed(reason),
            _,
        ) => reason,
        (_, ServerState::Unresponsive(no_answer)) => no_answer.reason(),
        _ if facts.cluster.is_none() => {
            // Asked again for the sake of the tool's own error.
            node.record()?;
            "the cluster does not answer".into()
        }
        _ => "the server did not finish replaying its WAL".into(),
    };
    Err(Error::attempt(reason))
}

pub fn vote(
    node: &impl Gather,
    call: &ActionCall,
    facts: &StandbyFacts,
    reports: &[(String, PositionReport)],
) -> Result<Option<Verdict>> {
    let is_empty = facts.position.as_ref().is_some_and(|own| own.is_fresh);
    let is_first = is_empty && facts.record().is_none_or(|record| record.term == 0);
    let expected = if is_first {
        node.expected_peers()?
    } else {
        Vec::new()
    };
    let is_in_doubt =
        promotion::needs_majority(facts) && 2 * node.member_count()? <= call.node_count;
    promotion::verdict(facts, reports, call.node_count, &expected, is_in_doubt)
        .map(|verdict| verdict.or_forced(|| node.is_forced()))
        .transpose()
}

/// Lets the standby take in WAL until it `has_enough`. It may take long, as long as it keeps
/// moving.
fn fetch_wal(
    node: &impl Node,
    source: Action,
    stall: u64,
    has_enough: impl Fn(&Replica) -> bool,
) -> Result<bool> {
    update_memo(node, |memo| {
        memo.source = StreamSource::Peer;
        memo.published = None;
    })?;
    node.act(&source)?;
    let mut reached = None;
    let mut is_done = false;
    loop {
        let has_moved = wait_until(node, stall, || {
            let ServerState::Standby(replica) = node.server() else {
                return Ok(false);
            };
            is_done = has_enough(&replica);
            let progress = Some((replica.replayed, replica.received));
            let has_moved = progress != reached;
            reached = progress;
            Ok(has_moved || is_done)
        })?;
        if is_done || !has_moved || !node.pause(stall / 100) {
            return Ok(is_done);
        }
    }
}

fn take_over(
    node: &impl Node,
    facts: &StandbyFacts,
    own: &DataPosition,
    reports: &[(String, PositionReport)],
    grounds: Justification,
) -> Result {
    let timeline = node.free_timeline(promotion::highest_timeline(own, facts.record()));
    let (record, followers) =
        promotion::promotion_record(&facts.policy, own, facts.record(), reports, timeline);
    let term = record.term;
    let witnesses = record.witnesses.clone();
    let quorum = witnesses.clone().map(|nodes| Quorum {
        count: record.spare_witnesses + 1,
        nodes,
    });
    let mut memo = Memo {
        term,
        is_async_primary: witnesses.is_none(),
        ..node.memo().cleared()
    };
    if matches!(&facts.server, ServerState::Standby(replica) if replica.archives) {
        match archive::inherit(node, own, facts.record(), timeline) {
            Ok(inheritance) => memo.archive.inheritance = inheritance,
            Err(error) => warn(node, error)?,
        }
    }

    let awaited = if followers.is_empty() && facts.policy.is_strict() {
        node.peers()
    } else {
        followers
    };
    let mut actions = vec![
        Action::Inform(format!(
            "promoting at {}, because {}",
            own.point, grounds.reason
        )),
        Action::WriteRecord(record),
        quorum.map_or(Action::HandBackSettings, Action::RequireStandbys),
        Action::ProvideSlots(node.peers()),
        Action::HoldSubscribers(awaited),
        Action::Promote {
            timeline,
            from: own.point,
        },
        Action::RestoreReplaySettings,
    ];
    // The other nodes of a new cluster cannot connect before there is a role for them.
    if term == 1 {
        actions.push(Action::ProvideRole);
    }
    actions.push(Action::Announce {
        term,
        announcement: Announcement::default(),
    });
    if grounds == election::FORCED {
        actions.push(Action::RevokeOverrides);
    }
    perform(node, &actions)?;
    memo.awaited = AwaitedStandbys {
        nodes: witnesses.unwrap_or_default(),
        until: node.now() + RECONNECT_TIME,
    };
    node.save_memo(&memo)
}
