//! What the primary's upkeep depends on, and what comes of it.

use ocfkit_pg_survey::Policy;

use crate::decide::sync_names;
use crate::model::{Action, DataPosition, Memo, Primary, PromotionRecord, Sender, Slot};

/// What one query of the primary shows.
pub struct PrimaryView<'a> {
    pub policy: &'a Policy,
    pub server: &'a Primary,
    pub peers: &'a [String],
    pub memo: &'a Memo,
    pub now: u64,
}

/// What is gathered only if the view calls for upkeep.
pub struct PrimaryDetails {
    pub record: Option<PromotionRecord>,
    pub position: DataPosition,
    pub oldest: Option<u64>,
    /// The peers that have been removed from the cluster.
    pub departed: Vec<String>,
    /// Whether Pacemaker takes this node for the primary.
    pub is_expected: bool,
}

#[derive(Default)]
pub struct PrimaryDecision {
    pub actions: Vec<Action>,
    pub memo: Memo,
    /// Whether another look in a moment is likely to get further.
    pub is_unfinished: bool,
}

impl Sender {
    pub(super) fn belongs_to(&self, node: &str) -> bool {
        sync_names::stands_for(&self.name, node)
    }
}

impl PrimaryView<'_> {
    /// The peers that have a replication connection of which this is true.
    pub(super) fn peers_with_sender(&self, is_wanted: impl Fn(&Sender) -> bool) -> Vec<String> {
        let has_sender = |peer: &&String| {
            let mut senders = self.server.senders.iter();
            senders.any(|sender| is_wanted(sender) && sender.belongs_to(peer))
        };
        self.peers.iter().filter(has_sender).cloned().collect()
    }

    pub(super) fn copying(&self) -> Vec<String> {
        self.peers_with_sender(|sender| sender.is_copy)
    }

    /// The peers that stream, and are not being copied.
    pub fn followers(&self) -> Vec<String> {
        let copying = self.copying();
        let mut streaming = self.peers_with_sender(|sender| sender.is_streaming);
        streaming.retain(|peer| !copying.contains(peer));
        streaming
    }

    pub fn misses_peers(&self) -> bool {
        self.followers() != self.peers
    }

    pub(super) fn sender(&self, peer: &str) -> Option<&Sender> {
        self.server
            .senders
            .iter()
            .filter(|sender| !sender.is_copy && sender.belongs_to(peer))
            .max_by_key(|sender| sender.flushed)
    }

    pub(super) fn slot(&self, peer: &str) -> Option<&Slot> {
        let name = sync_names::slot_name(peer);
        self.server.slots.iter().find(|slot| slot.name == name)
    }
}
