//! What a standby's next step depends on, and what comes of it.

use ocfkit_pg_survey::Policy;

use crate::model::{
    Action, Announcement, DataDirectory, DataPosition, FreeSpace, Memo, PromotionRecord,
    RepairState, ServerState, StreamSource, TimelineHistory,
};
use crate::time::SECOND;

/// How often a streaming standby makes sure that its source is the primary.
const VERIFY_EVERY: u64 = 60 * SECOND;

/// What the cluster says of the primary.
#[derive(Clone, Debug, Default)]
pub struct ClusterFacts {
    pub record: Option<PromotionRecord>,
    /// What the recorded primary says, if it is another node and in its role now.
    pub announcement: Option<Announcement>,
    /// An administrator's request for a new copy from that.
    pub copy_request: Option<String>,
}

/// All that was gathered about a node that is not the primary.
#[derive(Clone, Debug)]
pub struct StandbyFacts {
    pub policy: Policy,
    pub now: u64,
    pub memo: Memo,
    pub server: ServerState,
    pub repair: Option<RepairState>,
    /// If the server is down.
    pub data_directory: Option<DataDirectory>,
    pub free_space: FreeSpace,
    /// What the server last complained of, if it should be up and is not.
    pub complaint: Option<String>,
    /// If the server recovers, does not stream, or has no room to start.
    pub position: Option<DataPosition>,
    /// `None` if it was not asked, or did not answer.
    pub cluster: Option<ClusterFacts>,
    /// The primary's, if it was asked and answered.
    pub history: Option<TimelineHistory>,
    /// Whether a promotion is under way.
    pub is_electing: bool,
}

impl StandbyFacts {
    /// The term on record, or 0 if there is no record at hand.
    pub fn term(&self) -> u64 {
        self.record().map_or(0, |record| record.term)
    }

    pub fn record(&self) -> Option<&PromotionRecord> {
        self.cluster.as_ref()?.record.as_ref()
    }
}

/// How far a node has got on its way to streaming.
#[derive(Clone, Debug, PartialEq)]
pub enum StandbyStatus {
    /// With its lag.
    Streaming(u64),
    Connecting,
    /// It is replaying the WAL at hand.
    Settling,
    /// There is no primary, and its position is final.
    AtRest,
    /// Work is going on in the background.
    Busy(String),
    /// It cannot take part as things are.
    Unfit(String),
    /// Its data is beyond the repairs that are allowed.
    BeyondRepair(String),
    /// It needs a restart.
    Failed(String),
    /// Nothing is known beyond the server's own state.
    Undetermined,
}

pub struct StandbyDecision {
    pub actions: Vec<Action>,
    pub memo: Memo,
    pub status: StandbyStatus,
}

/// Whether the standby streams and has lately verified its source, so that the cluster need not be
/// asked.
pub fn is_routine(server: &ServerState, memo: &Memo, now: u64) -> bool {
    server.is_streaming() && memo.verified_at > 0 && now < memo.verified_at + VERIFY_EVERY
}

/// Whether only the primary's history can show that it is safe to follow it.
pub fn needs_history(record: &PromotionRecord, position: &DataPosition, memo: &Memo) -> bool {
    position.point.timeline < record.fork.timeline && memo.source != primary_source(record)
}

pub fn primary_source(record: &PromotionRecord) -> StreamSource {
    StreamSource::Primary {
        node: record.node.clone(),
        term: record.term,
    }
}
