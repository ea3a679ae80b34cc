//! The boundary between the procedures and the world, which is a real server in a real cluster, or
//! a simulated one.

use ocf_sdk::Result;
use ocfkit_pg_survey::Policy;

use crate::model::{
    Action, Announcement, ArchiveBacklog, ArchiveNews, ConfigCheck, DataDirectory, DataPosition,
    FreeSpace, Memo, PositionReport, PromotionRecord, RepairState, ServerState, TimelineHistory,
    WalFile, WalPoint,
};

/// What Pacemaker says of the primary's role.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PrimaryRole {
    /// A standby's monitor is not told.
    #[default]
    Unknown,
    Vacant,
    At(String),
}

/// Why Pacemaker runs the action.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    Probe,
    Monitor,
    /// A stop, or a demote that one follows.
    Stop,
    /// Any other action that changes a role, or a notification of one.
    #[default]
    Change,
}

/// What Pacemaker says with an action.
#[derive(Clone, Debug, Default)]
pub struct ActionCall {
    pub primary: PrimaryRole,
    /// Whether a promotion is under way.
    pub is_electing: bool,
    pub purpose: Purpose,
    /// False while the address that standbys connect to is yet to arrive.
    pub awaits_streaming: bool,
    pub active_peers: Option<Vec<String>>,
    /// How many nodes may hold a copy.
    pub node_count: usize,
    /// Its timeout, in milliseconds.
    pub timeout_ms: u64,
}

impl ActionCall {
    pub fn for_election(&self) -> Self {
        Self {
            is_electing: true,
            primary: PrimaryRole::Vacant,
            ..self.clone()
        }
    }
}

/// Questions. None of them changes the server or the cluster.
pub trait Gather {
    fn policy(&self) -> Policy;
    /// Milliseconds since boot.
    fn now(&self) -> u64;
    fn memo(&self) -> Memo;

    fn server(&self) -> ServerState;
    /// Whether the server is a primary, or would start as one.
    fn may_write(&self) -> bool;
    fn data_directory(&self) -> Result<DataDirectory>;
    /// With `reads_wal`, a reach that the server cannot tell is bounded by reading its WAL.
    fn position(&self, server: &ServerState, reads_wal: bool) -> Result<DataPosition>;
    /// A point that only those have reached who hold every commit in the WAL of this server, which
    /// is down.
    fn last_commit(&self) -> Option<WalPoint>;
    fn free_space(&self) -> FreeSpace;
    /// Asks the server only if a file has changed since the `last` time.
    fn check_config(&self, last: &ConfigCheck) -> Result<ConfigCheck>;
    /// Why the server has gone, according to its log.
    fn complaint(&self) -> Option<String>;
    /// The rewind or copy that runs, or that is over and has not yet been ended by an action.
    fn repair(&self) -> Option<RepairState>;
    fn oldest_wal(&self) -> Option<u64>;
    fn backlog(&self) -> ArchiveBacklog;
    /// The history files in pg_wal, and the segments that lie wholly within this history. Sorted.
    fn finished_wal(&self, history: &TimelineHistory) -> Vec<WalFile>;
    /// The first timeline above `taken` that neither this node nor the archive knows.
    fn free_timeline(&self, taken: u32) -> u32;
    /// Whether a peer's server answers, and as a primary.
    fn is_writable(&self, node: &str) -> bool;
    /// Asks the primary for the history of its timeline.
    fn history(&self, record: &PromotionRecord) -> Option<TimelineHistory>;

    /// Sorted by name.
    fn peers(&self) -> Vec<String>;
    /// The peers that run, and those that cannot yet.
    fn expected_peers(&self) -> Result<Vec<String>>;
    /// How many nodes are online.
    fn member_count(&self) -> Result<usize>;
    fn has_fencing(&self) -> Result<bool>;
    /// The peers that have been removed from the cluster.
    fn departed_peers(&self) -> Result<Vec<String>>;
    fn record(&self) -> Result<Option<PromotionRecord>>;
    fn announcement(&self, record: &PromotionRecord) -> Result<Option<Announcement>>;
    fn reports(&self, nodes: &[String], term: u64) -> Result<Vec<(String, PositionReport)>>;
    /// `None` if the node is no candidate.
    fn score(&self, node: &str) -> Option<u32>;
    fn archive_news(&self) -> Result<Option<ArchiveNews>>;
    /// Whether an administrator has overridden the election in favour of this node.
    fn is_forced(&self) -> Result<bool>;
    fn copy_request(&self) -> Result<Option<String>>;
}

/// A node that can be changed as well as asked.
pub trait Node: Gather {
    fn act(&self, action: &Action) -> Result;
    fn save_memo(&self, memo: &Memo) -> Result;
    /// Keeps of the memo only what is still true of a stopped node.
    fn clear_memo(&self);
    /// Lets a little time pass, more after a longer wait. Returns false once the action's time is
    /// up.
    fn pause(&self, waited: u64) -> bool;
}
