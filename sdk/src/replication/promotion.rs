//! The steps of a promotion, for a replicated service.

use std::time::Duration;

use super::instance::Instance;
use super::saved_state::{self, Mode};
use super::{History, Record, Replicated};
use crate::election::{self, Candidate, FORCED, Justification, LogPosition, VoteCount};
use crate::{Error, Result};

/// How long a peer may deliver nothing before a candidate gives it up.
const PEER_STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// What a candidate knows once it has stopped receiving.
pub struct IdleCopy {
    position: History,
    last_promotion: Option<Record>,
}

impl<A: Replicated> Instance<'_, A> {
    pub fn promote(&self) -> Result {
        if let Some(status) = Self::repair_status(self.cx) {
            return Err(Error::attempt(format!(
                "not promoted: {}",
                status.description
            )));
        }
        election::promote(self, &self.active_peers()?)
    }
}

impl<A: Replicated> Candidate for Instance<'_, A> {
    type Point = History;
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
            self.history()?
        } else {
            self.go_idle_and_report(last_promotion.as_ref())?
        };
        Ok(IdleCopy {
            position,
            last_promotion,
        })
    }

    fn count_votes(&self, copy: &IdleCopy, peers: &[String]) -> Result<VoteCount<History>> {
        self.hold_election(copy.position.clone(), copy.last_promotion.clone(), peers)
    }

    fn catch_up(&self, peer: &str, goal: &History) -> Result {
        self.follow_node(peer, goal.timeline(), goal)?;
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
        count: &VoteCount<History>,
        grounds: Justification,
    ) -> Result<bool> {
        self.cx.info(format_args!(
            "promoting at {}, because {}",
            copy.position, grounds.reason
        ));
        let peer_positions: Vec<&History> = count
            .reports
            .iter()
            .filter_map(|(_, report)| report.point())
            .collect();
        let record = self.begin_term(
            &copy.position,
            copy.last_promotion.as_ref(),
            &peer_positions,
        )?;
        // The first monitor tells the cluster again, and takes back any override.
        self.saved.borrow_mut().checked_at_ms = 0;
        self.cx.warn_on_error(self.announce(&record));
        if grounds == FORCED {
            self.cx.warn_on_error(self.attributes.revoke_overrides());
        }
        Ok(true)
    }
}
