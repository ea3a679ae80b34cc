//! Whether the data has gone back in time, as with a snapshot of its volume, which leaves no trace
//! in the data itself.

use std::fs;
use std::path::PathBuf;

use ocfkit_pg_core::model::WalPoint;
use serde::{Deserialize, Serialize};

use super::control::ControlData;
use super::notes;
use super::wal::{self, SegmentFile};
use crate::local_node::LocalNode;
use crate::versioned;

/// How far this node's WAL was on disk at its last monitor as the primary.
#[derive(Serialize, Deserialize)]
pub struct Flushed {
    pub term: u64,
    pub point: WalPoint,
}

pub fn file(local: LocalNode) -> PathBuf {
    notes::outside_the_data(local, "flushed.json")
}

/// Whether pg_wal has the page with the last byte before the point.
fn has_wal_up_to(local: LocalNode, control: &ControlData, point: WalPoint) -> bool {
    let last_byte = point.lsn.saturating_sub(1);
    let page = last_byte - last_byte % control.page_size;
    let mut segments = wal::written_segments(&local.data_dir().join("pg_wal"));
    let found = segments.find(|SegmentFile { segment, .. }| {
        segment.start.timeline == point.timeline
            && (segment.start.lsn..segment.end()).contains(&page)
    });
    let Some(file) = found else {
        return false;
    };
    // A switch to the next file, as for a backup, leaves the rest of this one blank.
    point.lsn == file.segment.end() || file.has_page(page)
}

/// The term in which this node, as the primary, wrote WAL that its data no longer has.
pub fn lost_term(local: LocalNode, control: &ControlData) -> Option<u64> {
    // The note is not synchronised, so a power loss may leave it unreadable.
    let flushed: Flushed = versioned::decode(&fs::read(file(local)).ok()?).ok()?;
    let is_replayed = control.checkpoint.max(control.minimum) >= flushed.point;
    let is_whole = is_replayed || has_wal_up_to(local, control, flushed.point);
    (!is_whole).then_some(flushed.term)
}
