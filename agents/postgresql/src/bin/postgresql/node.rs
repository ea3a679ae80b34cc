//! The boundary between the procedures and the world, which is a real server in a real cluster, or a simulated one.

use ocf_sdk::Result;

use crate::model::{
    Action, ArchiveNews, Backlog, Disk, History, Lead, Memo, Place, Point, Policy, Proofreading,
    Record, Repair, Report, Room, Server, WalFile,
};

/// What Pacemaker says of the primary's role.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    /// A standby's monitor is not told.
    #[default]
    Unknown,
    Vacant,
    At(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    Probe,
    Monitor,
    /// A stop, or a demote that one follows.
    Stop,
    #[default]
    Change,
}

/// What Pacemaker says with an action.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub primary: Role,
    pub is_electing: bool,
    pub purpose: Purpose,
    /// False while the address that standbys connect to is yet to arrive.
    pub awaits_streaming: bool,
    pub active_peers: Option<Vec<String>>,
    /// How many nodes may hold a copy.
    pub nodes: usize,
    /// Its timeout, in milliseconds.
    pub time: u64,
}

impl Call {
    pub fn electing(&self) -> Self {
        Self {
            is_electing: true,
            primary: Role::Vacant,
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

    fn server(&self) -> Server;
    /// Whether the server is a primary, or would start as one.
    fn may_write(&self) -> bool;
    fn disk(&self) -> Result<Disk>;
    /// With `reads_wal`, a reach that the server cannot tell is bounded by reading its WAL.
    fn place(&self, server: &Server, reads_wal: bool) -> Result<Place>;
    /// A point that only those have reached who hold every commit in the WAL of this server, which is down.
    fn last_commit(&self) -> Option<Point>;
    fn room(&self) -> Room;
    /// Asks the server only if a file has changed since the `last` time.
    fn proofread(&self, last: &Proofreading) -> Result<Proofreading>;
    fn complaint(&self) -> Option<String>;
    /// Until it is ended by an action, also if it is over.
    fn repair(&self) -> Option<Repair>;
    fn oldest_wal(&self) -> Option<u64>;
    fn backlog(&self) -> Backlog;
    /// The history files in pg_wal, and the segments that lie wholly on this way. Sorted.
    fn finished_wal(&self, way: &History) -> Vec<WalFile>;
    /// The first timeline above `taken` that neither this node nor the archive knows.
    fn free_timeline(&self, taken: u32) -> u32;
    /// Whether a peer's server answers, and as a primary.
    fn is_writable(&self, node: &str) -> bool;
    /// That of the primary, from the primary.
    fn history(&self, record: &Record) -> Option<History>;

    /// Sorted by name.
    fn peers(&self) -> Vec<String>;
    /// The peers that run, and those that cannot yet.
    fn expected_peers(&self) -> Result<Vec<String>>;
    /// How many nodes are online.
    fn member_count(&self) -> Result<usize>;
    fn has_fencing(&self) -> Result<bool>;
    /// The peers that have been removed from the cluster.
    fn departed_peers(&self) -> Result<Vec<String>>;
    fn record(&self) -> Result<Option<Record>>;
    fn lead(&self, record: &Record) -> Result<Option<Lead>>;
    fn reports(&self, nodes: &[String], term: u64) -> Result<Vec<(String, Report)>>;
    /// `None` if the node is no candidate.
    fn score(&self, node: &str) -> Option<u32>;
    fn archive_news(&self) -> Result<Option<ArchiveNews>>;
    fn is_forced(&self) -> Result<bool>;
    fn copy_request(&self) -> Result<Option<String>>;
}

pub trait Node: Gather {
    fn act(&self, action: &Action) -> Result;
    fn remember(&self, memo: &Memo) -> Result;
    fn forget(&self);
    /// Lets a little time pass, more after a longer wait. Returns false once the action's time is up.
    fn pause(&self, waited: u64) -> bool;
}
