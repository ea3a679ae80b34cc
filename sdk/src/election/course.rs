//! The course of a promotion: come to rest, hear the peers, catch up, and take over.

use super::ballot::{Grounds, Verdict};
use super::record::{Point, Reach, Record, Report};
use crate::{Error, Explain, Result};

/// In milliseconds. The peers publish before the promotion begins, but that may still be on its way.
const DELIVERY: u64 = 2000;
/// For a peer that runs, and without which the promotion must fail.
const PATIENCE: u64 = 20_000;

/// One count of the votes.
pub struct Poll<P> {
    pub record: Option<Record<P>>,
    pub reports: Vec<(String, Report<P>)>,
    pub verdict: Verdict<P>,
}

impl<P: Point> Poll<P> {
    fn report(&self, node: &String) -> Option<Report<P>> {
        self.reports
            .iter()
            .find(|(name, _)| name == node)
            .map(|(_, report)| *report)
    }

    fn is_due(&self, node: &String) -> bool {
        self.report(node).is_none()
            && !self
                .record
                .as_ref()
                .is_some_and(|record| record.copying.contains(node))
    }

    /// Whether the report of an active peer may still be on its way.
    pub fn is_early(&self, active: &[String], waited: u64) -> bool {
        waited < DELIVERY && active.iter().any(|node| self.is_due(node))
    }

    /// Whether an active peer could yet turn a refusal round.
    fn is_hopeful(&self, active: &[String], waited: u64) -> bool {
        let may_yet_tell = |node: &String| {
            let is_unsettled = matches!(
                self.report(node),
                Some(Report::Data {
                    reach: Reach::AtMost(_) | Reach::Unknown,
                    ..
                })
            );
            active.contains(node) && (self.is_due(node) || is_unsettled)
        };
        waited < PATIENCE
            && matches!(&self.verdict, Verdict::Refuse(refusal) if refusal.awaits.as_ref().is_some_and(may_yet_tell))
    }
}

/// A node that Pacemaker has told to promote.
pub trait Candidate {
    type Point: Point;
    /// What it knows once it is at rest.
    type Footing;

    /// In milliseconds.
    fn now(&self) -> u64;
    /// Lets a little time pass, more after a longer wait. Returns false once the action's time is up.
    fn pause(&self, waited: u64) -> bool;
    /// Stops receiving, so that its position is final.
    fn come_to_rest(&self) -> Result<Self::Footing>;
    fn poll(&self, footing: &Self::Footing, peers: &[String]) -> Result<Poll<Self::Point>>;
    fn catch_up(&self, peer: &str, goal: Self::Point) -> Result;
    /// Returns false if it has instead taken in more data, so that the votes must be counted again.
    fn take_over(
        &self,
        footing: &Self::Footing,
        poll: &Poll<Self::Point>,
        grounds: Grounds,
    ) -> Result<bool>;
}

/// `active` are the peers that run.
pub fn promote(candidate: &impl Candidate, active: &[String]) -> Result {
    loop {
        let footing = candidate.come_to_rest().explain("not promoted")?;
        let began = candidate.now();
        let poll = loop {
            let poll = candidate.poll(&footing, active)?;
            let waited = candidate.now().saturating_sub(began);
            if !(poll.is_early(active, waited) || poll.is_hopeful(active, waited))
                || !candidate.pause(waited)
            {
                break poll;
            }
        };
        match &poll.verdict {
            Verdict::Refuse(refusal) => {
                return Err(Error::attempt(format!("not promoted: {}", refusal.reason)));
            }
            Verdict::CatchUp { from, to } => candidate.catch_up(from, *to)?,
            Verdict::Promote(grounds) if candidate.take_over(&footing, &poll, *grounds)? => {
                return Ok(());
            }
            Verdict::Promote(_) => {}
        }
    }
}
