//! Plain data: what is gathered, what is stored, and what can be done.

mod action;
mod archive;
mod attributes;
pub mod config;
pub mod conninfo;
mod facts;
mod memo;
mod wal;

pub use action::{Action, Quorum, RepairKind};
pub use archive::{ArchiveMemo, ArchiveNews, Backlog, Inheritance, WalFile};
pub use attributes::{Lead, Reach, Record, Report, Verdict, wal_dir_field, wal_dir_of};
pub use facts::*;
pub use memo::{Mark, Memo, Source};
pub use ocfkit_agents::Policy;
pub use wal::{History, Point, Segment, parse_lsn};
