//! An instance that does not lead: following the primary, or resting and standing for election.

use std::time::Duration;

use super::member::{Member, RECHECK};
use super::memo::{Stance, age, now};
use super::vote::Word;
use super::{Position, Replicated, Source};
use crate::election::{
    BEHIND_SCORE, PRIMARY_SCORE, Point, REPLICA_SCORE, Record, Verdict, is_of_term,
};
use crate::{Notification, Result, Score};

/// For an attribute to arrive, or a replica to connect.
const MOMENT: Duration = Duration::from_secs(2);
/// In milliseconds: how far apart the instances get one notification, unless Pacemaker throttles itself.
const TOGETHER: u64 = 500;
/// Trouble that is shorter may be a failover. It is longer than Corosync takes to give a node up.
const GRACE: u64 = 15_000;

/// A replica's score, and what is wrong with it.
struct Standing {
    score: Score,
    doubt: Option<String>,
}

impl Standing {
    fn unfit(reason: impl ToString) -> Self {
        Self {
            score: Score::Never,
            doubt: Some(reason.to_string()),
        }
    }

    fn fit(score: u32) -> Self {
        Self {
            score: Score::Preference(score),
            doubt: None,
        }
    }
}

impl<A: Replicated> Member<'_, A> {
    /// A demote is announced also when it has failed, and the primary then takes writes until it is stopped.
    pub fn is_still_led(&self) -> Result<bool> {
        let Stance::Following { node, term } = self.stance() else {
            return Ok(false);
        };
        let is_announced = self
            .board
            .lead(&node)?
            .is_some_and(|text| is_of_term(&text, term));
        Ok(is_announced
            && self
                .board
                .record::<Position>()?
                .is_some_and(|record| record.end.is_none()))
    }

    pub fn show(&self, doubt: Option<String>) -> Result {
        let mut memo = self.memo.borrow_mut();
        let line = doubt.filter(|_| {
            memo.troubled_since
                .is_none_or(|since| age(since) >= GRACE / 3)
        });
        if line != memo.shown {
            line.iter().for_each(|reason| {
                self.cx
                    .warn(format_args!("not fit for promotion: {reason}"))
            });
            self.board.show(line.as_deref())?;
            memo.shown = line;
        }
        Ok(())
    }

    /// Its score, and what is wrong with it.
    pub fn standing(&self) -> Result<(Score, Option<String>)> {
        let standing = self.settle()?;
        let mut memo = self.memo.borrow_mut();
        memo.troubled_since = standing
            .doubt
            .as_ref()
            .map(|_| memo.troubled_since.unwrap_or_else(now));
        Ok((standing.score, standing.doubt))
    }

    /// Has the copy follow the primary, or rest if there is none.
    fn settle(&self) -> Result<Standing> {
        let cx = self.cx;
        let stance = self.stance();
        let is_receiving = || matches!(stance, Stance::Following { .. }) && self.is_receiving();
        let is_steady = cx.is_recurring() && self.memo.borrow().has_followed && is_receiving();
        if is_steady && age(self.memo.borrow().checked_at) < RECHECK {
            return Ok(Standing::fit(REPLICA_SCORE));
        }
        let Some(record) = self.board.record::<Position>()? else {
            return self.stand_for_election(None);
        };
        let wanted = Stance::Following {
            node: record.node.clone(),
            term: record.term,
        };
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
            if let Err(error) = self.agent.follow(
                cx,
                Some(Source {
                    node: &record.node,
                    generation: record.timeline,
                }),
            ) {
                return Ok(self.lagging(format!("it cannot follow {}: {error}", record.node)));
            }
            self.set_stance(wanted.clone());
        }
        let has_joined = || {
            self.is_receiving()
                && self
                    .agent
                    .position(cx)
                    .is_ok_and(|it| it.timeline() == record.timeline)
        };
        let patience = cx.within(if stance == wanted {
            Duration::ZERO
        } else {
            MOMENT.min(cx.remaining() / 2)
        });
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
        let is_told = self
            .cx
            .transition()
            .is_none_or(|transition| transition.promoted() == [&record.node]);
        is_told && record.end.is_none() && record.node != self.cx.node()
    }

    /// Pacemaker announces a promotion also when it has failed, so only the primary's own word counts.
    fn is_announced(&self, record: &Record<Position>) -> Result<bool> {
        let patience = self.cx.within(if self.cx.transition().is_some() {
            MOMENT
        } else {
            Duration::ZERO
        });
        let mut lead = Ok(None);
        let is_current = |text: &String| is_of_term(text, record.term);
        let _ = patience.wait_until("", || {
            lead = self
                .board
                .lead(&record.node)
                .map(|text| text.filter(is_current));
            Ok(!matches!(lead, Ok(None)))
        });
        lead.map(|text| text.is_some())
    }

    /// The primary may just have failed, and then this copy is a candidate.
    fn lagging(&self, reason: String) -> Standing {
        let mut memo = self.memo.borrow_mut();
        memo.has_followed &= memo.troubled_since.is_none_or(|since| age(since) < GRACE);
        Standing {
            score: if memo.has_followed {
                Score::Preference(REPLICA_SCORE)
            } else {
                Score::Never
            },
            doubt: Some(reason),
        }
    }

    /// Waits for the copy to get to `goal`. It may take long, as long as it keeps moving.
    pub fn take_in(&self, goal: Position, stall: Duration) -> bool {
        let cx = self.cx.within(self.cx.remaining() / 2);
        let mut reached = None;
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
        let rested = if was_resting {
            Ok(())
        } else {
            self.agent.follow(self.cx, None)
        };
        if rested.is_ok() {
            self.set_stance(Stance::Resting);
        }
        let position = rested.and_then(|()| self.agent.position(self.cx));
        let word = Word::new(position.clone().ok(), self.memo.borrow().has_followed);
        self.board
            .set_report(Some(&word.text(record.map_or(0, |record| record.term))))
            .and(position)
    }

    fn stand_for_election(&self, record: Option<Record<Position>>) -> Result<Standing> {
        let position = match self.rest(record.as_ref()) {
            Ok(position) => position,
            Err(error) => {
                return Ok(Standing::unfit(format_args!(
                    "its position is unknown: {error}"
                )));
            }
        };
        // The peers are publishing in the same notification. The last primary has done so before, or is dead.
        let is_shared = matches!(self.cx.notification(), Some(Notification::After(_)));
        let mut due = if is_shared {
            self.active_peers()?
        } else {
            Vec::new()
        };
        due.retain(|peer| record.as_ref().is_none_or(|record| record.node != *peer));
        let peers = self.peers()?;
        let began = now();
        let mut poll = self.count(position, record.clone(), &peers)?;
        while age(began) < TOGETHER && poll.is_early(&due, age(began)) && self.pause(age(began)) {
            poll = self.count(position, record.clone(), &peers)?;
        }
        let has_followed = self.memo.borrow().has_followed;
        Ok(match poll.verdict {
            // Among equal positions, one that a restart has left uncertain gives way.
            Verdict::Promote(_) => Standing::fit(
                match record.filter(|record| record.node == self.cx.node()) {
                    Some(Record { end: Some(_), .. }) => PRIMARY_SCORE,
                    _ if has_followed => REPLICA_SCORE,
                    Some(_) => REPLICA_SCORE - 1,
                    None => REPLICA_SCORE - 2,
                },
            ),
            Verdict::CatchUp { .. } => Standing::fit(if has_followed {
                REPLICA_SCORE
            } else {
                BEHIND_SCORE
            }),
            Verdict::Refuse(refusal) => Standing::unfit(refusal.reason),
        })
    }
}
