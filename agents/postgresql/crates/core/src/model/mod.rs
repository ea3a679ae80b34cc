//! Plain data: what is gathered, what is stored, and what can be done.

mod action;
mod archive;
mod attributes;
pub mod config;
mod facts;
mod memo;
mod timed;
mod wal;

pub use action::{Action, Quorum, RepairKind};
pub use archive::{ArchiveBacklog, ArchiveMemo, ArchiveNews, InheritedWal, WalFile};
pub use attributes::{
    Announcement, DataExtent, PositionReport, PromotionRecord, Verdict, recorded_wal_dir,
    wal_dir_field,
};
pub use facts::*;
pub use memo::{AwaitedStandbys, ConnectedPeers, Memo, NeededRepair, StreamSource, SyncMark};
pub use ocfkit_pg_survey::Policy;
pub use timed::Timed;
pub use wal::{Segment, TimelineHistory, WalPoint, parse_lsn};
