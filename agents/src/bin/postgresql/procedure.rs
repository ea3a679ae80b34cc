//! The course of each action: gather, decide, act, and look again. The simulation runs this same code.

use ocf_sdk::{Error, Explain, Result, Score, State};

use crate::decide::election::{self, Ballot, Grounds, Verdict};
use crate::decide::health::{self, Standing};
use crate::decide::standby::{self, Cluster, Facts, Status};
use crate::decide::{primary, promotion};
use crate::model::{
    Action, Disk, Memo, Place, Point, Reach, Record, Repair, Replay, Replica, Report, Server, Silence, Source,
};
use crate::node::{Call, Node, Role};

/// How long a start or a notification waits for work in the background. A failover cannot begin meanwhile.
const GRACE: u64 = 8000;
/// How long a monitor goes on with its upkeep, and how long a connection is waited for.
const MOMENT: u64 = 2000;
/// How long a peer or the archive may deliver nothing before a candidate gives it up.
const PEER_STALL: u64 = 10_000;
const ARCHIVE_STALL: u64 = 3000;
/// For how long one answer of the cluster serves.
const FRESH: u64 = 1000;

pub fn perform(node: &impl Node, actions: &[Action]) -> Result {
    for action in actions {
        match node.act(action) {
            Err(error) if action.is_optional() => node.act(&Action::Warn(error.to_string()))?,
            outcome => outcome?,
        }
    }
    Ok(())
}

/// The memo goes first, so that a monitor that is killed halfway leaves no work that the next cannot explain.
fn carry_out(node: &impl Node, old: &Memo, new: &Memo, actions: &[Action]) -> Result {
    if old != new {
        node.remember(new)?;
    }
    perform(node, actions).inspect_err(|_| drop(node.remember(old)))
}

fn amend_memo(node: &impl Node, change: impl FnOnce(&mut Memo)) -> Result {
    let mut memo = node.memo();
    change(&mut memo);
    node.remember(&memo)
}

/// Asks `is_done` until it holds or `limit` has passed, and says which.
fn wait(node: &impl Node, limit: u64, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = node.now();
    while !is_done()? {
        let waited = node.now() - began;
        if waited >= limit || !node.pause(waited) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A monitor can do without an answer. A change of roles cannot, so it makes room for itself.
fn reach_server(node: &impl Node, call: &Call) -> Result<Server> {
    let mut server = Server::Stopping;
    wait(node, MOMENT, || {
        server = node.server();
        let needs_room = call.changes_roles && matches!(server, Server::Silent(Silence::NoConnectionsLeft));
        if needs_room { node.act(&Action::MakeRoom).map(|()| false) } else { Ok(true) }
    })?;
    Ok(server)
}

fn survey_cluster(node: &impl Node, call: &Call) -> Result<Cluster> {
    let record = node.record()?;
    let lead = match (record.as_ref().filter(|record| record.node != node.policy().node), &call.primary) {
        (Some(record), Role::Unknown) => node.lead(record)?,
        // Pacemaker announces a promotion also when it has failed, and before its attributes have arrived.
        (Some(record), Role::At(primary)) if *primary == record.node => Some(Default::default()),
        _ => None,
    };
    Ok(Cluster { record, lead })
}

/// Gathers what a standby's next step depends on. `known` is a recent answer of the cluster.
pub fn survey(node: &impl Node, call: &Call, server: Server, known: Option<Cluster>) -> Result<Facts> {
    let (memo, now) = (node.memo(), node.now());
    let is_routine = standby::is_routine(&server, &memo, now) && !call.changes_roles;
    let cluster = if is_routine { None } else { known.or_else(|| survey_cluster(node, call).ok()) };
    let primary = cluster.as_ref().and_then(|cluster| cluster.record.as_ref().filter(|_| cluster.lead.is_some()));
    let repair = memo.repairing.as_ref().map(|_| node.repair());
    let is_down = matches!(server, Server::Down(_)) && repair.is_none();
    let place = match &server {
        Server::Recovering(_) => Some(node.place(&server, true)?),
        Server::Standby(Replica { lag: None, .. }) => Some(node.place(&server, primary.is_none())?),
        _ => None,
    };
    let asks_history = |record: &&Record| place.as_ref().is_some_and(|own| standby::needs_history(record, own, &memo));
    Ok(Facts {
        policy: node.policy(),
        disk: is_down.then(|| node.disk()).transpose()?,
        complaint: (is_down && memo.launched.is_some()).then(|| node.complaint()).flatten(),
        history: primary.filter(asks_history).and_then(|record| node.history(record)),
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
fn advance(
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
            None => match survey(node, call, reach_server(node, call)?, recent.map(|(cluster, _)| cluster)) {
                // The server may have gone on between two questions.
                Err(_) if node.now() < began + MOMENT && node.pause(node.now() - began) => continue,
                facts => facts?,
            },
        };
        let decision = standby::next(&facts);
        carry_out(node, &facts.memo, &decision.memo, &decision.actions)?;
        let wrote = decision.actions.iter().any(|it| matches!(it, Action::Claim(_) | Action::WriteRecord(_)));
        known = facts.cluster.clone().filter(|_| !wrote).map(|cluster| (cluster, asked_at));
        let (facts, waited) = (Facts { memo: decision.memo, ..facts }, node.now() - began);
        let has_launched = matches!(decision.actions.last(), Some(Action::Launch { .. }));
        let pause = if decision.actions.is_empty() { waited } else { 0 };
        if (waited >= patience(&facts, &decision.status) && !has_launched) || !node.pause(pause) {
            return Ok((facts, decision.status));
        }
    }
}

/// The patience of an action that would like to leave a streaming standby behind.
fn until_joined(call: &Call, limit: u64) -> impl Fn(&Facts, &Status) -> u64 {
    let limit = limit.min(call.time / 2);
    move |facts, status| match status {
        Status::Connecting if call.awaits_streaming && facts.now < facts.memo.progress.1 + MOMENT => limit,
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
        Err(error) if !matches!(node.server(), Server::Down(_)) => node.act(&Action::Warn(error.to_string())),
        Err(error) => Err(error),
    }
}

pub fn stop(node: &impl Node) -> Result {
    let (memo, may_write) = (node.memo(), node.may_write());
    perform(node, &[Action::EndRepair, Action::ShutDown])?;
    node.forget();
    let withdrawals = [if may_write { Action::WithdrawLead } else { Action::WithdrawReport }, Action::Show(None)];
    perform(node, &withdrawals[..1 + usize::from(memo.shown.is_some())])
        .or_else(|error| node.act(&Action::Warn(error.to_string())))
}

/// A standby's part in the notification before a promotion: telling the candidate how far it has got.
pub fn report(node: &impl Node, call: &Call) -> Result {
    amend_memo(node, |memo| memo.published = None)?;
    let patience = |facts: &Facts, status: &Status| {
        let is_final = facts.memo.published.is_some() && matches!(facts.place, Some(Place { reach: Reach::At(_), .. }));
        if *status == Status::Settling && !is_final { MOMENT } else { 0 }
    };
    advance(node, call, None, patience).map(drop)
}

/// A standby's part in the notification after a promotion. Clients wait for what comes next, such as their address.
pub fn follow(node: &impl Node, call: &Call) -> Result {
    let patience = |facts: &Facts, status: &Status| match status {
        // A new cluster has no clients yet, and is whole at once if its database is small.
        _ if record_in(facts).is_some_and(|record| record.term == 1) => until_joined(call, GRACE)(facts, status),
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

pub fn on_primary(node: &impl Node, call: &Call, actions: &[Action]) -> Result {
    if matches!(reach_server(node, call)?, Server::Primary(_)) { perform(node, actions) } else { Ok(()) }
}

/// The primary's upkeep.
pub fn tend(node: &impl Node, call: &Call, mut first: Option<Server>) -> Result {
    let policy = node.policy();
    let is_expected = call.primary == Role::At(policy.node.clone());
    let round = || {
        let server = first.take().map_or_else(|| reach_server(node, call), Ok)?;
        let Server::Primary(facts) = &server else { return Ok(true) };
        let (memo, peers) = (node.memo(), node.peers());
        let view = primary::View { policy: &policy, server: facts, peers: &peers, memo: &memo, now: node.now() };
        if view.is_tended() {
            return Ok(true);
        }
        let details = primary::Details {
            record: node.record()?,
            place: node.place(&server, false)?,
            oldest: node.oldest_wal(),
            sessions: node.sessions(&memo.weak_scopes)?,
            is_expected,
        };
        let decision = primary::next(&view, &details);
        carry_out(node, &memo, &decision.memo, &decision.actions).map(|()| !decision.is_unfinished)
    };
    wait(node, MOMENT, round).map(drop)
}

fn vote(node: &impl Node, call: &Call, facts: &Facts, reports: &[(String, Report)]) -> Result<Option<Verdict>> {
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

fn record_in(facts: &Facts) -> Option<&Record> {
    facts.cluster.as_ref()?.record.as_ref()
}

fn reports(node: &impl Node, facts: &Facts, peers: &[String]) -> Result<Vec<(String, Report)>> {
    node.reports(peers, record_in(facts).map_or(0, |record| record.term))
}

/// The state and the score of a node that is not the primary. It changes nothing.
pub fn assess(node: &impl Node, call: &Call, facts: &Facts) -> (Option<State>, Score) {
    let status = standby::next(facts).status;
    // Trouble with the cluster's tools says nothing against the server.
    let verdict = (status == Status::AtRest)
        .then(|| vote(node, call, facts, &reports(node, facts, &node.peers()).ok()?).ok()?)
        .flatten();
    let standing = Standing { status, verdict };
    (health::of_standby(facts, &standing), health::score(facts, &standing))
}

/// Shows in crm_mon why a node is degraded. An exit reason stays as it first was, so it cannot show progress.
pub fn show(node: &impl Node, line: Option<&str>) -> Result {
    let (old, now) = (node.memo(), node.now());
    if !health::should_show(&old, line, now) {
        return Ok(());
    }
    let new = Memo { shown: line.map(|line| (line.into(), now)), ..old.clone() };
    carry_out(node, &old, &new, &[Action::Show(line.map(String::from))])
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
    perform(node, &[Action::Prefer(peer.into())])?;
    Err(Error::attempt(format!("{peer} has more WAL, which cannot be fetched")))
}

pub fn promote(node: &impl Node, call: &Call) -> Result {
    let active = call.active_peers.clone().unwrap_or_else(|| node.peers());
    let mut has_tried_archive = false;
    loop {
        let facts = come_to_rest(node, call).explain("not promoted")?;
        let (began, mut heard, mut verdict) = (node.now(), Vec::new(), None);
        wait(node, u64::MAX, || {
            heard = reports(node, &facts, &active)?;
            verdict = vote(node, call, &facts, &heard)?;
            let is_early =
                |verdict| promotion::should_wait(verdict, record_in(&facts), &active, &heard, node.now() - began);
            Ok(!verdict.as_ref().is_some_and(is_early))
        })?;
        match verdict.zip(facts.place.as_ref()).ok_or_else(|| Error::attempt("the server's position is unknown"))? {
            (Verdict::Refuse(refusal), _) => return Err(Error::attempt(format!("not promoted: {}", refusal.reason))),
            (Verdict::CatchUp { from, to }, _) => catch_up(node, &from, to)?,
            // The archive may have what no standby has received.
            (Verdict::Promote(grounds), own) if grounds.is_lossy && own.has_archive && !has_tried_archive => {
                let is_idle = |replica: &Replica| replica.replay == Replay::Idle;
                take_in(node, Action::Rest { uses_archive: true }, ARCHIVE_STALL, is_idle)?;
                has_tried_archive = true;
            }
            (Verdict::Promote(grounds), own) => return take_over(node, &facts, own, &heard, grounds),
        }
    }
}

fn take_over(node: &impl Node, facts: &Facts, own: &Place, heard: &[(String, Report)], grounds: Grounds) -> Result {
    let timeline = node.free_timeline(promotion::highest_timeline(own, record_in(facts)));
    let mut record = promotion::record(&facts.policy, own, record_in(facts), heard, timeline);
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

/// A clean shutdown first hands all WAL to the standbys that are connected.
pub fn demote(node: &impl Node, call: &Call, stop_follows: bool) -> Result {
    let or_warn = |outcome: Result| outcome.or_else(|error| node.act(&Action::Warn(error.to_string())));
    or_warn(note_lapse(node))?;
    perform(node, &[Action::ShutDown, Action::WithdrawLead])?;
    if stop_follows { or_warn(close_record(node)) } else { start(node, call) }
}

/// The guarantee may have been lifted since the last monitor.
fn note_lapse(node: &impl Node) -> Result {
    let (policy, memo, peers) = (node.policy(), node.memo(), node.peers());
    let Some(Server::Primary(server)) = policy.is_sync.then(|| node.server()) else { return Ok(()) };
    let view = primary::View { policy: &policy, server: &server, peers: &peers, memo: &memo, now: node.now() };
    if view.is_tended() {
        return Ok(());
    }
    let record = node.record()?.filter(|record| record.node == policy.node && view.breaks(record));
    record.map_or(Ok(()), |record| node.act(&Action::WriteRecord(record.lapsed())))
}

/// This node will be absent from the election, so the record has to speak for it.
fn close_record(node: &impl Node) -> Result {
    let (Disk::Whole(stored), Some(record)) = (node.disk()?, node.record()?) else { return Ok(()) };
    if !stored.was_primary || record.node != node.policy().node {
        return Ok(());
    }
    // Only the shutdown checkpoint lies beyond its own beginning.
    let end = Point { lsn: stored.checkpoint.lsn + 1, ..stored.checkpoint };
    node.act(&Action::WriteRecord(Record { end: Some(end), ..record }))
}
