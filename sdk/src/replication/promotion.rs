//! The steps of a promotion, for a replicated service.

use std::time::Duration;

use super::instance::Instance;
use super::saved_state::{self, Mode};
use super::{Position, Replicated, Source};
use crate::election::{
    self, Candidate, FORCED, Justification, LogPosition, PositionReport, PromotionRecord, VoteCount,
};
use crate::{Error, Result};

/// How long a peer may deliver nothing before a candidate gives it up.
const PEER_STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// What a candidate knows once it has stopped receiving.
pub struct IdleCopy {
    position: Position,
    last_promotion: Option<PromotionRecord<Position>>,
}

impl<A: Replicated> Instance<'_, A> {
    pub fn promote(&self) -> Result {
        election::promote(self, &self.active_peers()?)
    }
}

impl<A: Replicated> Candidate for Instance<'_, A> {
    type Point = Position;
    type FinalState = IdleCopy;

    fn now_ms(&self) -> u64 {
        saved_state::now_ms()
    }

    fn pause(&self, waited_ms: u64) -> bool {
        self.back_off(waited_ms)
    }

    fn stop_receiving(&self) -> Result<IdleCopy> {
        let last_promotion = self.attributes.read_record()?;
        let position = if self.mode() == Mode::Idle {
            self.agent.position(self.cx)?
        } else {
            self.go_idle_and_report(last_promotion.as_ref())?
        };
        Ok(IdleCopy {
            position,
            last_promotion,
        })
    }

    fn count_votes(&self, copy: &IdleCopy, peers: &[String]) -> Result<VoteCount<Position>> {
        self.hold_election(copy.position, copy.last_promotion.clone(), peers)
    }

    fn catch_up(&self, peer: &str, goal: Position) -> Result {
        self.set_mode(Mode::Unknown);
        let source = Source {
            node: peer,
            generation: goal.timeline(),
        };
        self.agent.follow(self.cx, Some(source))?;
        if !self.wait_for_position(goal, PEER_STALL_TIMEOUT) {
            return Err(Error::attempt(format!(
                "not promoted: {peer} has newer data, which cannot be fetched"
            )));
        }
        Ok(())
    }

    fn take_over(
        &self,
        copy: &IdleCopy,
        count: &VoteCount<Position>,
        grounds: Justification,
    ) -> Result<bool> {
        self.cx.info(format_args!(
            "promoting at {}, because {}",
            copy.position, grounds.reason
        ));
        let peer_generation = highest_generation(&count.reports);
        let record =
            self.begin_term(copy.position, copy.last_promotion.as_ref(), peer_generation)?;
        // The first monitor tells the cluster again, and takes back any override.
        self.saved.borrow_mut().checked_at_ms = 0;
        self.cx.warn_on_error(self.announce(record.term));
        if grounds == FORCED {
            self.cx.warn_on_error(self.attributes.revoke_overrides());
        }
        Ok(true)
    }
}

fn highest_generation(reports: &[(String, PositionReport<Position>)]) -> u32 {
    let mut highest = 0;
    for (_, report) in reports {
        if let PositionReport::Data { extent: reach, .. } = report
            && let Some(position) = reach.exact()
        {
            highest = highest.max(position.timeline());
        }
    }
    highest
}
