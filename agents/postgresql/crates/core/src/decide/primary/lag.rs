//! Async mode: keeping a standby that is too far behind from being elected.
//!
//! A standby cannot know what it was never sent, so the primary raises the floor of the record
//! above it. Each write makes Pacemaker run its scheduler, so that happens only while some standby
//! could be elected with more lag than is allowed.

use super::view::PrimaryView;
use crate::model::{ConnectedPeers, WalPoint};
use crate::seeded::is_seeded;

impl PrimaryView<'_> {
    /// The peers that are connected. A copy counts, since it takes its node past the floor too.
    pub(super) fn connected(&self) -> ConnectedPeers {
        let nodes = self.peers_with_sender(|_| true);
        let known = &self.memo.connected;
        let since_lsn = if nodes == known.nodes && known.since_lsn > 0 {
            known.since_lsn
        } else {
            self.server.point.lsn
        };
        ConnectedPeers { nodes, since_lsn }
    }

    /// The floor that the limit calls for, if `floor` is too low.
    pub(super) fn raised_floor(&self, floor: u64) -> Option<WalPoint> {
        let needed = self.server.point.lsn.saturating_sub(self.policy.max_lag);
        let may_slip_through = |peer: &String| match self.sender(peer) {
            Some(sender) => sender.flushed < needed,
            None => {
                self.slot(peer).is_none_or(|slot| slot.confirmed < needed)
                    && floor <= self.connected().since_lsn
            }
        };
        let is_limited =
            !self.policy.is_sync && self.policy.max_lag > 0 && !is_seeded("ignores-max-lag");
        let is_too_low = is_limited && needed > floor && self.peers.iter().any(may_slip_through);
        is_too_low.then_some(WalPoint {
            lsn: needed,
            ..self.server.point
        })
    }
}
