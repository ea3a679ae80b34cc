//! The WAL archive, and each node's share in filling it.

use std::collections::BTreeSet;

use ocfkit_pg_core::model::WalFile;

/// In records.
pub const SEGMENT_LENGTH: usize = 16;

#[derive(Default)]
pub struct Archive {
    pub files: BTreeSet<WalFile>,
    pub down_until: u64,
    /// Whether it refuses a file that it has, and cannot be asked for one.
    pub is_strict: bool,
}

/// A node's files that are yet to be archived.
#[derive(Clone, Debug, Default)]
pub struct Outbox {
    /// What its server would archive as a primary.
    pub ready: BTreeSet<WalFile>,
    pub spool: BTreeSet<WalFile>,
}

/// A segment belongs to the timeline on which it was finished.
pub fn segment_file(timeline: u32, lsn: usize) -> WalFile {
    WalFile(format!("{timeline:08X}{:016X}", (lsn - 1) / SEGMENT_LENGTH))
}
