//! Async mode: keeping a standby that is too far behind from being elected.
//!
//! A standby cannot know what it was never sent, so the primary raises the floor of the record above it. Each write makes
//! Pacemaker think again, so that happens only while some standby could be elected with more lag than is allowed.

use super::View;
use crate::model::Point;

impl View<'_> {
    /// For [`Memo::connected`](crate::model::Memo). A copy counts, since it takes its node past the floor too.
    pub(super) fn connected(&self) -> (Vec<String>, u64) {
        let is_connected = |peer: &&String| self.server.senders.iter().any(|it| it.is_of(peer));
        let nodes: Vec<String> = self.peers.iter().filter(is_connected).cloned().collect();
        let (known, since) = &self.memo.connected;
        let since = if nodes == *known && *since > 0 {
            *since
        } else {
            self.server.point.lsn
        };
        (nodes, since)
    }

    /// The floor that the limit calls for, if `floor` is too low.
    pub(super) fn raised_floor(&self, floor: u64) -> Option<Point> {
        let needed = self.server.point.lsn.saturating_sub(self.policy.max_lag);
        let may_slip_through = |peer: &String| match self.sender(peer) {
            Some(sender) => sender.flushed < needed,
            None => {
                self.slot(peer).is_none_or(|slot| slot.confirmed < needed)
                    && floor <= self.connected().1
            }
        };
        let is_limited = !self.policy.is_sync && self.policy.max_lag > 0;
        (is_limited && needed > floor && self.peers.iter().any(may_slip_through)).then_some(Point {
            lsn: needed,
            ..self.server.point
        })
    }
}
