//! One instance's part in each action, and the primary's upkeep of the record.

use std::cell::RefCell;
use std::time::Duration;

use super::memo::{Memo, Stance, age, now};
use super::vote::with_copies;
use super::{Position, Replicated};
use crate::election::{self, ElectionAttributes, PRIMARY_SCORE, Point, Record, VERSION};
use crate::{Context, Error, Notification, Operation, Result, Score, State};

/// In milliseconds: how long a monitor trusts what the cluster last said, or was told.
pub const RECHECK: u64 = 30_000;

pub struct Member<'a, A> {
    pub agent: &'a A,
    pub cx: &'a Context,
    pub board: ElectionAttributes<'a>,
    pub memo: RefCell<Memo>,
}

impl<'a, A: Replicated> Member<'a, A> {
    /// Keeps the memo whatever comes of the work.
    pub fn run<T>(
        agent: &'a A,
        cx: &'a Context,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let old = Memo::load(cx);
        let member = Self {
            agent,
            cx,
            board: ElectionAttributes(cx),
            memo: RefCell::new(old.clone()),
        };
        if let Some(transition) = cx
            .transition()
            .filter(|transition| !transition.allowed().is_empty())
        {
            let mut memo = member.memo.borrow_mut();
            memo.peers = Some(member.others(transition.allowed()));
            memo.active =
                member.others([transition.active(), transition.nodes(Operation::Start)].concat());
        }
        let outcome = work(&member);
        let saved = Some(member.memo.take())
            .filter(|new| *new != old)
            .map_or(Ok(()), |new| new.save(cx));
        outcome.and_then(|result| saved.map(|()| result))
    }

    fn others(&self, nodes: Vec<&str>) -> Vec<String> {
        let others = nodes
            .into_iter()
            .filter(|node| *node != self.cx.node())
            .map(String::from);
        Vec::from_iter(std::collections::BTreeSet::from_iter(others))
    }

    pub fn peers(&self) -> Result<Vec<String>> {
        let members = || Ok(self.others(self.cx.members()?.iter().map(String::as_str).collect()));
        self.memo.borrow().peers.clone().map_or_else(members, Ok)
    }

    /// The peers that run now, as far as this action is told.
    pub fn active_peers(&self) -> Result<Vec<String>> {
        self.cx.transition().map_or_else(
            || self.peers(),
            |transition| Ok(self.others(transition.active())),
        )
    }

    pub fn or_warn(&self, outcome: Result) {
        outcome.unwrap_or_else(|error| self.cx.warn(error));
    }

    pub fn set_stance(&self, stance: Stance) {
        self.memo.borrow_mut().stance = stance;
    }

    pub fn stance(&self) -> Stance {
        self.memo.borrow().stance.clone()
    }

    pub fn starting(&self) -> Result {
        election::require_notified_clone(self.cx)?;
        // Its replicas let go of it only after this action, and until then would copy whatever it came back with.
        if self.stance() == Stance::Leading && self.cx.action() == "demote" {
            return Err(Error::attempt(
                "the primary has died, and must be stopped before it starts again",
            ));
        }
        self.stopped()
    }

    pub fn stopped(&self) -> Result {
        let old = self.memo.take();
        // Whatever the memo says: a word that outlived its service would have the replicas copy what comes back.
        self.or_warn(self.board.set_lead(None).and(self.board.set_report(None)));
        old.shown
            .iter()
            .for_each(|_| self.or_warn(self.board.show(None)));
        self.memo.replace(Memo {
            peers: old.peers,
            active: old.active,
            ..Memo::default()
        });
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
        let Some(record) = self
            .board
            .record()?
            .filter(|record| record.node == self.cx.node())
        else {
            return Ok(());
        };
        let end = self.agent.position(self.cx)?;
        let is_open = record.end.is_none() && end.timeline() == record.timeline;
        if is_open {
            self.board.write_record(&Record {
                end: Some(end),
                ..record
            })
        } else {
            Ok(())
        }
    }

    /// After every action that leaves the service running.
    pub fn tend(&self, state: &State) -> Result<Score> {
        let cx = self.cx;
        let (score, doubt) = match state.is_promoted() {
            true => {
                if cx.expects_promoted() && age(self.memo.borrow().checked_at) >= RECHECK {
                    // An override that was not needed must not decide some later election.
                    self.or_warn(
                        self.keep_lead()
                            .and_then(|()| self.board.revoke_overrides()),
                    );
                }
                (Score::Preference(PRIMARY_SCORE), None)
            }
            false if cx.is_probe() => {
                return Ok(self.memo.borrow().score.unwrap_or(Score::Unchanged));
            }
            false => self.standing()?,
        };
        if cx.is_recurring() {
            self.or_warn(self.show(doubt));
        }
        self.memo.borrow_mut().score = Some(score);
        Ok(score)
    }

    /// Returns the score, if that has changed.
    pub fn notified(&self, state: &State) -> Result<Score> {
        let Some(notification) = self.cx.notification() else {
            return Ok(Score::Unchanged);
        };
        let is_vacant = self
            .cx
            .transition()
            .is_some_and(|transition| transition.promoted().is_empty());
        match notification {
            Notification::Before(Operation::Start) | Notification::After(Operation::Start)
                if state.is_promoted() && !is_vacant =>
            {
                self.keep_lead().map(|()| Score::Unchanged)
            }
            _ if state.is_promoted() => Ok(Score::Unchanged),
            Notification::Before(_) if !is_vacant || self.stance() == Stance::Resting => {
                Ok(Score::Unchanged)
            }
            Notification::After(Operation::Demote) | Notification::Before(Operation::Stop)
                if self.is_still_led()? =>
            {
                Ok(Score::Unchanged)
            }
            _ => {
                let old = self.memo.borrow().score;
                let new = self.tend(state).inspect_err(|_| {
                    // Even without the cluster's tools, it must let go of a primary that may come back with less.
                    if is_vacant {
                        self.set_stance(Stance::Unknown);
                        self.or_warn(self.agent.follow(self.cx, None));
                    }
                })?;
                Ok(if old == Some(new) {
                    Score::Unchanged
                } else {
                    new
                })
            }
        }
    }

    fn keep_lead(&self) -> Result {
        let node = self.cx.node();
        let last = self.board.record::<Position>()?;
        let record = match last
            .clone()
            .filter(|last| last.node == node && last.end.is_none())
        {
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
        self.board
            .set_lead(Some(&format!("version={VERSION} term={term}")))
    }

    pub fn pause(&self, waited: u64) -> bool {
        std::thread::sleep(
            Duration::from_millis((waited / 8).clamp(2, 100)).min(self.cx.remaining()),
        );
        !self.cx.remaining().is_zero()
    }
}
