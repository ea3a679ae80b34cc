//! Counting the votes, and taking the primary's role.

use std::time::Duration;

use super::member::Member;
use super::memo::{Stance, now};
use super::vote::{Vote, Word, copies, with_copies};
use super::{Position, Replicated, Source};
use crate::election::{self, Candidate, FORCED, Grounds, Point, Poll, Reach, Record, Report};
use crate::{Error, Result, Scope};

/// How long a peer may deliver nothing before a candidate gives it up.
const PEER_STALL: Duration = Duration::from_secs(10);

impl<A: Replicated> Member<'_, A> {
    pub fn promote(&self) -> Result {
        election::promote(self, &self.active_peers()?)
    }

    pub fn count(
        &self,
        position: Position,
        record: Option<Record<Position>>,
        peers: &[String],
    ) -> Result<Poll<Position>> {
        let term = record.as_ref().map_or(0, |record| record.term);
        let words = self.board.reports(peers, |text| Word::parse(text, term))?;
        let has_followed =
            self.memo.borrow().has_followed || words.iter().any(|(_, word)| word.has_followed);
        let reports = Vec::from_iter(words.into_iter().map(|(node, word)| (node, word.report)));
        let vote = Vote {
            node: self.cx.node(),
            position,
            reports: &reports,
            record: record.as_ref(),
            holders: &self.holders(record.as_ref(), reports.len())?,
            has_followed,
            can_catch_up: A::FOLLOWS_REPLICAS,
        };
        let verdict = vote.verdict().or_forced(|| self.board.is_forced())?;
        Ok(Poll {
            record,
            reports,
            verdict,
        })
    }

    /// The peers that may hold a copy.
    fn holders(&self, record: Option<&Record<Position>>, heard: usize) -> Result<Vec<String>> {
        let mut peers = self.peers()?;
        let memo = self.memo.borrow();
        match record.map(copies) {
            // Without the notify lists, a node that is away cannot be told from one that was removed.
            Some(known) if memo.peers.is_none() => {
                peers = known
                    .into_iter()
                    .filter(|it| it != self.cx.node())
                    .collect()
            }
            Some(known) => peers.retain(|peer| known.contains(peer)),
            None if self
                .cx
                .clone_facts()
                .is_none_or(|clone| heard + 1 >= clone.max as usize) =>
            {
                peers.clear()
            }
            None => {
                // The node with the real data may be the one on which the service did not start.
                let failures = format!("fail-count-{}#start_0", self.cx.instance());
                let mut tried = memo.active.clone();
                for peer in peers.iter().filter(|peer| !memo.active.contains(peer)) {
                    tried.extend(
                        self.cx
                            .attribute(Scope::Transient(peer), &failures)?
                            .map(|_| peer.clone()),
                    );
                }
                return self.board.expected(peers, &tried);
            }
        }
        Ok(peers)
    }

    /// Puts a promotion on record, and then leads. `taken` is the highest generation that a peer has.
    pub fn begin_term(
        &self,
        position: Position,
        last: Option<&Record<Position>>,
        taken: u32,
    ) -> Result<Record<Position>> {
        let highest = taken
            .max(position.timeline())
            .max(last.map_or(0, |last| last.timeline));
        let generation = highest
            .checked_add(1)
            .ok_or_else(|| Error::attempt("no generation is left"))?;
        let holders = last
            .map(copies)
            .unwrap_or_default()
            .into_iter()
            .chain(self.memo.borrow().active.clone());
        let record = with_copies(
            Record::after(last, self.cx.node(), 0, generation, position),
            holders,
        );
        self.board.write_record(&record)?;
        self.memo.borrow_mut().has_followed = false;
        self.agent.lead(self.cx, generation).map(|()| record)
    }
}

impl<A: Replicated> Candidate for Member<'_, A> {
    type Point = Position;
    type Footing = (Position, Option<Record<Position>>);

    fn now(&self) -> u64 {
        now()
    }

    fn pause(&self, waited: u64) -> bool {
        Member::pause(self, waited)
    }

    fn come_to_rest(&self) -> Result<Self::Footing> {
        let record = self.board.record()?;
        let is_resting = self.memo.borrow().stance == Stance::Resting;
        Ok((
            if is_resting {
                self.agent.position(self.cx)
            } else {
                self.rest(record.as_ref())
            }?,
            record,
        ))
    }

    fn poll(&self, (position, record): &Self::Footing, peers: &[String]) -> Result<Poll<Position>> {
        self.count(*position, record.clone(), peers)
    }

    fn catch_up(&self, peer: &str, goal: Position) -> Result {
        self.set_stance(Stance::Unknown);
        self.agent.follow(
            self.cx,
            Some(Source {
                node: peer,
                generation: goal.timeline(),
            }),
        )?;
        let failure = || {
            Error::attempt(format!(
                "not promoted: {peer} has newer data, which cannot be fetched"
            ))
        };
        self.take_in(goal, PEER_STALL)
            .then_some(())
            .ok_or_else(failure)
    }

    fn take_over(
        &self,
        (position, last): &Self::Footing,
        poll: &Poll<Position>,
        grounds: Grounds,
    ) -> Result<bool> {
        let generations = poll.reports.iter().filter_map(|(_, report)| match report {
            Report::Data {
                reach: Reach::At(point),
                ..
            } => Some(point.timeline()),
            _ => None,
        });
        self.cx.info(format_args!(
            "promoting at {position}, because {}",
            grounds.reason
        ));
        let record = self.begin_term(*position, last.as_ref(), generations.max().unwrap_or(0))?;
        // The first monitor tells the cluster again, and takes back any override.
        self.memo.borrow_mut().checked_at = 0;
        self.or_warn(self.announce(record.term));
        if grounds == FORCED {
            self.or_warn(self.board.revoke_overrides());
        }
        Ok(true)
    }
}
