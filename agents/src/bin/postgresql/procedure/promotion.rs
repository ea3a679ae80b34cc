//! Taking the primary's role.

use ocf_sdk::{Error, Explain, Result, Score};

use super::standby::advance;
use super::{MOMENT, amend_memo, perform, wait};
use crate::decide::election::{self, Ballot, Grounds, Verdict};
use crate::decide::health::PRIMARY_SCORE;
use crate::decide::promotion;
use crate::decide::standby::{Facts, Status};
use crate::model::{Action, Place, Point, Reach, Replay, Replica, Report, Server, Source};
use crate::node::{Call, Gather, Node};

/// How long a peer or the archive may deliver nothing before a candidate gives it up.
const PEER_STALL: u64 = 10_000;
const ARCHIVE_STALL: u64 = 3000;
const WAKING: u64 = 500;

pub fn promote(node: &impl Node, call: &Call) -> Result {
    let call = &call.electing();
    let active = call.active_peers.clone().unwrap_or_else(|| node.peers());
    let mut has_tried_archive = false;
    loop {
        let facts = come_to_rest(node, call).explain("not promoted")?;
        let (began, mut heard, mut verdict) = (node.now(), Vec::new(), None);
        wait(node, u64::MAX, || {
            heard = reports(node, &facts, &active)?;
            verdict = vote(node, call, &facts, &heard)?;
            let is_early =
                |verdict| promotion::should_wait(verdict, facts.record(), &active, &heard, node.now() - began);
            Ok(!verdict.as_ref().is_some_and(is_early))
        })?;
        match verdict
            .zip(facts.place.as_ref())
            .ok_or_else(|| Error::attempt("the position of the server is unknown"))?
        {
            (Verdict::Refuse(refusal), _) => return Err(Error::attempt(format!("not promoted: {}", refusal.reason))),
            (Verdict::CatchUp { from, to }, _) => catch_up(node, &from, to)?,
            // The archive may have what no standby has received.
            (Verdict::Promote(grounds), own) if grounds.is_lossy && own.has_archive && !has_tried_archive => {
                // At first it is still idle from before.
                let awake_at = node.now() + WAKING;
                let is_idle = |replica: &Replica| replica.replay == Replay::Idle && node.now() >= awake_at;
                take_in(node, Action::Rest { uses_archive: true }, ARCHIVE_STALL, is_idle)?;
                has_tried_archive = true;
            }
            (Verdict::Promote(grounds), own) => return take_over(node, &facts, own, &heard, grounds),
        }
    }
}

fn come_to_rest(node: &impl Node, call: &Call) -> Result<Facts> {
    let patience = |_: &Facts, status: &Status| match status {
        Status::Settling | Status::Busy(_) => u64::MAX,
        Status::Connecting => MOMENT,
        _ => 0,
    };
    match advance(node, call, None, patience)? {
        (facts, Status::AtRest) => Ok(facts),
        (_, Status::Busy(reason) | Status::Unfit(reason) | Status::Beyond(reason) | Status::Failed(reason)) => {
            Err(Error::attempt(reason))
        }
        (Facts { server: Server::Silent(silence), .. }, _) => Err(Error::attempt(silence.reason())),
        (Facts { cluster: None, .. }, _) => node.record().and(Err(Error::attempt("the cluster does not answer"))),
        _ => Err(Error::attempt("the server did not finish replaying its WAL")),
    }
}

pub fn reports(node: &impl Gather, facts: &Facts, peers: &[String]) -> Result<Vec<(String, Report)>> {
    node.reports(peers, facts.record().map_or(0, |record| record.term))
}

pub fn vote(node: &impl Gather, call: &Call, facts: &Facts, reports: &[(String, Report)]) -> Result<Option<Verdict>> {
    let (Some(own @ Place { reach: Reach::At(held), .. }), Some(cluster)) = (&facts.place, &facts.cluster) else {
        return Ok(None);
    };
    let record = cluster.record.as_ref();
    let is_first = own.is_fresh && record.is_none_or(|record| record.term == 0);
    let expected = &if is_first { node.expected_peers()? } else { Vec::new() };
    let (name, nodes, was_following) = (&facts.policy.node, call.nodes, facts.memo.is_following);
    let verdict =
        election::elect(&Ballot { node: name, own, held: *held, reports, record, nodes, expected, was_following });
    let is_forced = matches!(verdict, Verdict::Refuse(_)) && node.is_forced()?;
    Ok(Some(if is_forced { Verdict::Promote(election::FORCED) } else { verdict }))
}

/// Lets the standby take in WAL until it `has_enough`. It may take long, as long as it keeps moving.
fn take_in(node: &impl Node, source: Action, stall: u64, has_enough: impl Fn(&Replica) -> bool) -> Result<bool> {
    amend_memo(node, |memo| (memo.source, memo.published) = (Source::Peer, None))?;
    node.act(&source)?;
    let (mut reached, mut is_done) = (None, false);
    loop {
        let has_moved = wait(node, stall, || {
            let Server::Standby(replica) = node.server() else { return Ok(false) };
            is_done = has_enough(&replica);
            let now = Some((replica.replayed, replica.received));
            Ok(std::mem::replace(&mut reached, now) != now || is_done)
        })?;
        if is_done || !has_moved || !node.pause(stall / 100) {
            return Ok(is_done);
        }
    }
}

/// A standby can stream from another, so the candidate need not be the one that was furthest.
fn catch_up(node: &impl Node, peer: &str, goal: Point) -> Result {
    let follow = Action::Follow { node: peer.into(), is_primary: false, uses_archive: false };
    // The position on an abandoned timeline may be higher than the goal, so it counts only while streaming.
    let has_enough = |replica: &Replica| replica.lag.is_some() && replica.received >= Some(goal.lsn);
    if take_in(node, follow, PEER_STALL, has_enough)? {
        return Ok(());
    }
    perform(node, &[Action::Score(peer.into(), Score::Preference(PRIMARY_SCORE))])?;
    Err(Error::attempt(format!("{peer} has more WAL, which cannot be fetched")))
}

fn take_over(node: &impl Node, facts: &Facts, own: &Place, heard: &[(String, Report)], grounds: Grounds) -> Result {
    let timeline = node.free_timeline(promotion::highest_timeline(own, facts.record()));
    let mut record = promotion::record(&facts.policy, own, facts.record(), heard, timeline);
    let (term, standbys) = (record.term, record.witnesses.clone());
    if facts.policy.is_sync && matches!(&facts.server, Server::Standby(replica) if !replica.weak_scopes.is_empty()) {
        record = record.lapsed();
    }
    let mut actions = vec![Action::Inform(format!("promoting at {}, because {}", own.point, grounds.reason))];
    actions.push(Action::WriteRecord(record));
    actions.extend(standbys.map(Action::RequireStandbys));
    actions.extend([Action::ProvideSlots(node.peers()), Action::Promote { timeline }, Action::Relax]);
    actions.push(Action::Announce { term, lead: Default::default() });
    actions.extend((grounds == election::FORCED).then_some(Action::RevokeOverrides));
    perform(node, &actions)?;
    amend_memo(node, |memo| *memo = memo.cleared())
}
