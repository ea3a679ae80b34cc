//! The steps of a promotion: stop receiving, hear the peers, catch up, and take over.

use super::record::{DataExtent, LogPosition, PositionReport, PromotionRecord};
use super::verdict::{Justification, Verdict};
use crate::{Error, Explain, Result};

/// The peers publish before the promotion begins, but that may still be on its way.
const REPORT_DELIVERY_MS: u64 = 2000;
/// For a peer that runs, and without which the promotion must fail.
const NEEDED_PEER_TIMEOUT_MS: u64 = 20_000;

/// One count of the votes.
pub struct VoteCount<P> {
    /// The last promotion, as it was read for this count.
    pub record: Option<PromotionRecord<P>>,
    /// What the peers that were heard have reported, by node.
    pub reports: Vec<(String, PositionReport<P>)>,
    /// The result.
    pub verdict: Verdict<P>,
}

impl<P: LogPosition> VoteCount<P> {
    fn report_of(&self, node: &str) -> Option<&PositionReport<P>> {
        let (_, report) = self.reports.iter().find(|(peer, _)| peer == node)?;
        Some(report)
    }

    fn is_report_due(&self, node: &String) -> bool {
        let is_being_copied = self
            .record
            .as_ref()
            .is_some_and(|record| record.copying.contains(node));
        self.report_of(node).is_none() && !is_being_copied
    }

    /// Whether the report of an active peer may still be on its way.
    pub fn awaits_reports(&self, active_peers: &[String], waited_ms: u64) -> bool {
        waited_ms < REPORT_DELIVERY_MS && active_peers.iter().any(|node| self.is_report_due(node))
    }

    /// Whether an active peer could yet turn a refusal round.
    fn may_be_overturned(&self, active_peers: &[String], waited_ms: u64) -> bool {
        let Verdict::Refuse(refusal) = &self.verdict else {
            return false;
        };
        let Some(awaited) = &refusal.awaited_node else {
            return false;
        };
        let is_recovering = matches!(
            self.report_of(awaited),
            Some(PositionReport::Data {
                extent: DataExtent::AtMost(_) | DataExtent::Unknown,
                ..
            })
        );
        let may_yet_report = self.is_report_due(awaited) || is_recovering;
        waited_ms < NEEDED_PEER_TIMEOUT_MS && active_peers.contains(awaited) && may_yet_report
    }
}

/// A node that Pacemaker has told to promote.
pub trait Candidate {
    /// The service's kind of position.
    type Point: LogPosition;
    /// What it knows once it has stopped receiving.
    type FinalState;

    /// The time in milliseconds, from any starting point.
    fn now_ms(&self) -> u64;
    /// Lets a little time pass, more after a longer wait. Returns false once the action's time is
    /// up.
    fn pause(&self, waited_ms: u64) -> bool;
    /// Stops receiving, so that its position is final.
    fn stop_receiving(&self) -> Result<Self::FinalState>;
    /// Reads the record and the reports of these peers, and holds the election.
    fn count_votes(
        &self,
        final_state: &Self::FinalState,
        peers: &[String],
    ) -> Result<VoteCount<Self::Point>>;
    /// Fetches from the peer until it has got to `goal`.
    fn catch_up(&self, peer: &str, goal: &Self::Point) -> Result;
    /// Becomes the primary. Returns false if it has instead taken in more data, so that the votes
    /// must be counted again.
    fn take_over(
        &self,
        final_state: &Self::FinalState,
        count: &VoteCount<Self::Point>,
        grounds: Justification,
    ) -> Result<bool>;
}

/// Promotes the candidate if it wins the election, and has it catch up first if need be.
pub fn promote(candidate: &impl Candidate, active_peers: &[String]) -> Result {
    loop {
        let final_state = candidate.stop_receiving().explain("not promoted")?;
        let count = count_until_decided(candidate, &final_state, active_peers)?;
        match &count.verdict {
            Verdict::Refuse(refusal) => {
                return Err(Error::attempt(format!("not promoted: {}", refusal.reason)));
            }
            Verdict::CatchUp { from, to } => candidate.catch_up(from, to)?,
            Verdict::Promote(grounds) => {
                if candidate.take_over(&final_state, &count, *grounds)? {
                    return Ok(());
                }
            }
        }
    }
}

/// Counts again for as long as a report that may yet arrive could change the verdict.
fn count_until_decided<C: Candidate>(
    candidate: &C,
    final_state: &C::FinalState,
    active_peers: &[String],
) -> Result<VoteCount<C::Point>> {
    let started_at = candidate.now_ms();
    loop {
        let count = candidate.count_votes(final_state, active_peers)?;
        let waited_ms = candidate.now_ms().saturating_sub(started_at);
        let may_change = count.awaits_reports(active_peers, waited_ms)
            || count.may_be_overturned(active_peers, waited_ms);
        if !may_change || !candidate.pause(waited_ms) {
            return Ok(count);
        }
    }
}
