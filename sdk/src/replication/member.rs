//! One instance's part outside a promotion: following, resting, and keeping its role on record.

use std::cell::RefCell;
use std::time::Duration;

use super::memo::{Memo, Stance, age, now};
use super::vote::{Word, with_copies};
use super::{Position, Replicated, Source};
use crate::election::{
    self, BEHIND_SCORE, Board, PRIMARY_SCORE, Point, REPLICA_SCORE, Record, VERSION, Verdict, is_of_term,
};
use crate::{Context, Error, Notification, Operation, Result, Score, State};

/// For an attribute to arrive, or a replica to connect.
const MOMENT: Duration = Duration::from_secs(2);
/// In milliseconds: how far apart the instances get one notification, unless Pacemaker throttles itself.
const TOGETHER: u64 = 500;
/// How long a monitor trusts what the cluster last said, or was told.
const RECHECK: u64 = 30_000;
/// Trouble that is shorter may be a failover. It is longer than Corosync takes to give a node up.
const GRACE: u64 = 15_000;

pub struct Member<'a, A> {
    pub agent: &'a A,
    pub cx: &'a Context,
    pub board: Board<'a>,
    pub memo: RefCell<Memo>,
}

/// A replica's score, and what is wrong with it.
struct Standing {
    score: Score,
    doubt: Option<String>,
}

impl Standing {
    fn unfit(reason: impl ToString) -> Self {
        Self { score: Score::Never, doubt: Some(reason.to_string()) }
    }

    fn fit(score: u32) -> Self {
        Self { score: Score::Preference(score), doubt: None }
    }
}

impl<'a, A: Replicated> Member<'a, A> {
    /// Keeps the memo whatever comes of the work.
    pub fn run<T>(agent: &'a A, cx: &'a Context, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let old = Memo::load(cx);
        let member = Self { agent, cx, board: Board(cx), memo: RefCell::new(old.clone()) };
        if let Some(transition) = cx.transition().filter(|transition| !transition.allowed().is_empty()) {
            let mut memo = member.memo.borrow_mut();
            memo.peers = Some(member.others(transition.allowed()));
            memo.active = member.others([transition.active(), transition.nodes(Operation::Start)].concat());
        }
        let outcome = work(&member);
        let saved = Some(member.memo.take()).filter(|new| *new != old).map_or(Ok(()), |new| new.save(cx));
        outcome.and_then(|result| saved.map(|()| result))
    }

    fn others(&self, nodes: Vec<&str>) -> Vec<String> {
        let others = nodes.into_iter().filter(|node| *node != self.cx.node()).map(String::from);
        Vec::from_iter(std::collections::BTreeSet::from_iter(others))
    }

    pub fn peers(&self) -> Result<Vec<String>> {
        let members = || Ok(self.others(self.cx.members()?.iter().map(String::as_str).collect()));
        self.memo.borrow().peers.clone().map_or_else(members, Ok)
    }

    /// The peers that run now, as far as this action is told.
    pub fn active_peers(&self) -> Result<Vec<String>> {
        self.cx.transition().map_or_else(|| self.peers(), |transition| Ok(self.others(transition.active())))
    }

    pub fn or_warn(&self, outcome: Result) {
        outcome.unwrap_or_else(|error| self.cx.warn(error));
    }

    pub fn set_stance(&self, stance: Stance) {
        self.memo.borrow_mut().stance = stance;
    }

    fn stance(&self) -> Stance {
        self.memo.borrow().stance.clone()
    }

    pub fn starting(&self) -> Result {
        election::require_notified_clone(self.cx)?;
        // Its replicas let go of it only after this action, and until then would copy whatever it came back with.
        if self.stance() == Stance::Leading && self.cx.action() == "demote" {
            return Err(Error::attempt("the primary has died, and must be stopped before it starts again"));
        }
        self.stopped()
    }

    pub fn stopped(&self) -> Result {
        let old = self.memo.take();
        // Whatever the memo says: a word that outlived its service would have the replicas copy what comes back.
        self.or_warn(self.board.set_lead(None).and(self.board.set_report(None)));
        old.shown.iter().for_each(|_| self.or_warn(self.board.show(None)));
        self.memo.replace(Memo { peers: old.peers, active: old.active, ..Memo::default() });
        Ok(())
    }

    pub fn demote(&self) -> Result {
        self.agent.follow(self.cx, None)?;
        self.set_stance(Stance::Resting);
        // A replica that finds no primary must already find how far to wait for its last writes.
        self.or_warn(self.close_record());
        self.or_warn(self.board.set_lead(None));
        Ok(())
    }

    /// This node may be absent from the election, so the record has to speak for it.
    fn close_record(&self) -> Result {
        let Some(record) = self.board.record()?.filter(|record| record.node == self.cx.node()) else { return Ok(()) };
        let end = self.agent.position(self.cx)?;
        let is_open = record.end.is_none() && end.timeline() == record.timeline;
        if is_open { self.board.write_record(&Record { end: Some(end), ..record }) } else { Ok(()) }
    }

    /// After every action that leaves the service running.
    pub fn tend(&self, state: &State) -> Result<Score> {
        let cx = self.cx;
        let standing = match state.is_promoted() {
            true => {
                if cx.expects_promoted() && age(self.memo.borrow().checked_at) >= RECHECK {
                    // An override that was not needed must not decide some later election.
                    self.or_warn(self.keep_lead().and_then(|()| self.board.revoke_overrides()));
                }
                Standing::fit(PRIMARY_SCORE)
            }
            false if cx.is_probe() => return Ok(self.memo.borrow().score.unwrap_or(Score::Unchanged)),
            false => self.standing()?,
        };
        if cx.is_recurring() {
            self.or_warn(self.show(standing.doubt));
        }
        self.memo.borrow_mut().score = Some(standing.score);
        Ok(standing.score)
    }

    /// Returns the score, if that has changed.
    pub fn notified(&self, state: &State) -> Result<Score> {
        let Some(notification) = self.cx.notification() else { return Ok(Score::Unchanged) };
        let is_vacant = self.cx.transition().is_some_and(|transition| transition.promoted().is_empty());
        match notification {
            Notification::Before(Operation::Start) | Notification::After(Operation::Start)
                if state.is_promoted() && !is_vacant =>
            {
                self.keep_lead().map(|()| Score::Unchanged)
            }
            _ if state.is_promoted() => Ok(Score::Unchanged),
            Notification::Before(_) if !is_vacant || self.stance() == Stance::Resting => Ok(Score::Unchanged),
            Notification::After(Operation::Demote) | Notification::Before(Operation::Stop)
                if self.is_still_led()? =>
            {
                Ok(Score::Unchanged)
            }
            _ => {
                let old = self.memo.borrow().score;
                self.tend(state).map(|new| if old == Some(new) { Score::Unchanged } else { new })
            }
        }
    }

    /// A demote is announced also when it has failed, and the primary then takes writes until it is stopped.
    fn is_still_led(&self) -> Result<bool> {
        let Stance::Following { node, term, .. } = self.stance() else { return Ok(false) };
        let is_announced = self.board.lead(&node)?.is_some_and(|text| is_of_term(&text, term));
        Ok(is_announced && self.board.record::<Position>()?.is_some_and(|record| record.end.is_none()))
    }

    fn keep_lead(&self) -> Result {
        let (node, last) = (self.cx.node(), self.board.record::<Position>()?);
        let record = match last.clone().filter(|last| last.node == node && last.end.is_none()) {
            Some(record) => record,
            // Something else has promoted it, such as the agent that this one replaces.
            None => self.begin_term(self.agent.position(self.cx)?, last.as_ref(), 0)?,
        };
        let wanted = with_copies(record.clone(), self.memo.borrow().active.clone());
        if wanted != record {
            self.board.write_record(&wanted)?;
        }
        self.announce(record.term)?;
        self.memo.borrow_mut().checked_at = now();
        Ok(())
    }

    pub fn announce(&self, term: u64) -> Result {
        self.set_stance(Stance::Leading);
        self.board.set_lead(Some(&format!("version={VERSION} term={term}")))
    }

    fn show(&self, doubt: Option<String>) -> Result {
        let mut memo = self.memo.borrow_mut();
        let line = doubt.filter(|_| memo.troubled_since.is_none_or(|since| age(since) >= GRACE / 3));
        if line != memo.shown {
            line.iter().for_each(|reason| self.cx.warn(format_args!("not fit for promotion: {reason}")));
            self.board.show(line.as_deref())?;
            memo.shown = line;
        }
        Ok(())
    }

    fn standing(&self) -> Result<Standing> {
        let standing = self.settle()?;
        let mut memo = self.memo.borrow_mut();
        memo.troubled_since = standing.doubt.as_ref().map(|_| memo.troubled_since.unwrap_or_else(now));
        Ok(standing)
    }

    /// Has the copy follow the primary, or rest if there is none.
    fn settle(&self) -> Result<Standing> {
        let (cx, stance) = (self.cx, self.stance());
        let is_receiving = || matches!(stance, Stance::Following { .. }) && self.is_receiving();
        let is_steady = cx.is_recurring() && self.memo.borrow().has_followed && is_receiving();
        if is_steady && age(self.memo.borrow().checked_at) < RECHECK {
            return Ok(Standing::fit(REPLICA_SCORE));
        }
        let Some(record) = self.board.record::<Position>()? else { return self.stand_for_election(None) };
        let wanted = Stance::Following { node: record.node.clone(), term: record.term, generation: record.timeline };
        let is_known = stance == wanted && (is_steady || !cx.is_recurring());
        if !self.may_lead(&record) || !(is_known || self.is_announced(&record)?) {
            // The last writes of a demoted primary may still be on their way.
            if let Some(end) = record.end.filter(|_| stance == wanted) {
                self.take_in(end, MOMENT);
            }
            return self.stand_for_election(Some(record));
        }
        if stance != wanted || (cx.is_recurring() && !is_receiving()) {
            // A published position must be final, and following will move it.
            if stance == Stance::Resting {
                self.board.set_report(None)?;
            }
            self.set_stance(Stance::Unknown);
            if let Err(error) = self.agent.follow(cx, Some(Source { node: &record.node, generation: record.timeline }))
            {
                return Ok(self.lagging(format!("it cannot follow {}: {error}", record.node)));
            }
            self.set_stance(wanted.clone());
        }
        let has_joined =
            || self.is_receiving() && self.agent.position(cx).is_ok_and(|it| it.timeline() == record.timeline);
        let patience = cx.within(if stance == wanted { Duration::ZERO } else { MOMENT.min(cx.remaining() / 2) });
        if patience.wait_until("", || Ok(has_joined())).is_err() {
            return Ok(self.lagging(format!("it does not receive from {} yet", record.node)));
        }
        let mut memo = self.memo.borrow_mut();
        (memo.has_followed, memo.checked_at) = (true, now());
        Ok(Standing::fit(REPLICA_SCORE))
    }

    fn is_receiving(&self) -> bool {
        self.agent.is_receiving(self.cx).unwrap_or(false)
    }

    /// Whether nothing that this action is told speaks against the recorded primary being in its role.
    fn may_lead(&self, record: &Record<Position>) -> bool {
        let is_told = self.cx.transition().is_none_or(|transition| transition.promoted() == [&record.node]);
        is_told && record.end.is_none() && record.node != self.cx.node()
    }

    /// Pacemaker announces a promotion also when it has failed, so only the primary's own word counts.
    fn is_announced(&self, record: &Record<Position>) -> Result<bool> {
        let patience = self.cx.within(if self.cx.transition().is_some() { MOMENT } else { Duration::ZERO });
        let mut lead = Ok(None);
        let is_current = |text: &String| is_of_term(text, record.term);
        let _ = patience.wait_until("", || {
            lead = self.board.lead(&record.node).map(|text| text.filter(is_current));
            Ok(!matches!(lead, Ok(None)))
        });
        lead.map(|text| text.is_some())
    }

    /// The primary may just have failed, and then this copy is a candidate.
    fn lagging(&self, reason: String) -> Standing {
        let mut memo = self.memo.borrow_mut();
        memo.has_followed &= memo.troubled_since.is_none_or(|since| age(since) < GRACE);
        Standing {
            score: if memo.has_followed { Score::Preference(REPLICA_SCORE) } else { Score::Never },
            doubt: Some(reason),
        }
    }

    /// Waits for the copy to get to `goal`. It may take long, as long as it keeps moving.
    pub fn take_in(&self, goal: Position, stall: Duration) -> bool {
        let (cx, mut reached) = (self.cx.within(self.cx.remaining() / 2), None);
        while reached < Some(goal) {
            let has_moved = || {
                let now = self.agent.position(&cx).ok();
                Ok(std::mem::replace(&mut reached, now) != now)
            };
            if cx.within(stall).wait_until("", has_moved).is_err() || cx.remaining().is_zero() {
                break;
            }
        }
        reached >= Some(goal)
    }

    /// Stops receiving, and tells the peers how far it has got.
    pub fn rest(&self, record: Option<&Record<Position>>) -> Result<Position> {
        let was_resting = self.stance() == Stance::Resting;
        let rested = if was_resting { Ok(()) } else { self.agent.follow(self.cx, None) };
        if rested.is_ok() {
            self.set_stance(Stance::Resting);
        }
        let position = rested.and_then(|()| self.agent.position(self.cx));
        let word = Word::new(position.clone().ok(), self.memo.borrow().has_followed);
        self.board.set_report(Some(&word.text(record.map_or(0, |record| record.term)))).and(position)
    }

    fn stand_for_election(&self, record: Option<Record<Position>>) -> Result<Standing> {
        let position = match self.rest(record.as_ref()) {
            Ok(position) => position,
            Err(error) => return Ok(Standing::unfit(format_args!("its position is unknown: {error}"))),
        };
        // The peers are publishing in the same notification. The last primary has done so before, or is dead.
        let is_shared = matches!(self.cx.notification(), Some(Notification::After(_)));
        let mut due = if is_shared { self.active_peers()? } else { Vec::new() };
        due.retain(|peer| record.as_ref().is_none_or(|record| record.node != *peer));
        let (peers, began) = (self.peers()?, now());
        let mut poll = self.count(position, record.clone(), &peers)?;
        while age(began) < TOGETHER && poll.is_early(&due, age(began)) && self.pause(age(began)) {
            poll = self.count(position, record.clone(), &peers)?;
        }
        let has_followed = self.memo.borrow().has_followed;
        Ok(match poll.verdict {
            // Among equal positions, one that a restart has left uncertain gives way.
            Verdict::Promote(_) => Standing::fit(match record.filter(|record| record.node == self.cx.node()) {
                Some(Record { end: Some(_), .. }) => PRIMARY_SCORE,
                _ if has_followed => REPLICA_SCORE,
                Some(_) => REPLICA_SCORE - 1,
                None => REPLICA_SCORE - 2,
            }),
            Verdict::CatchUp { .. } => Standing::fit(if has_followed { REPLICA_SCORE } else { BEHIND_SCORE }),
            Verdict::Refuse(refusal) => Standing::unfit(refusal.reason),
        })
    }

    pub fn pause(&self, waited: u64) -> bool {
        std::thread::sleep(Duration::from_millis((waited / 8).clamp(2, 100)).min(self.cx.remaining()));
        !self.cx.remaining().is_zero()
    }
}
