//! Whether the data has gone back in time, as with a snapshot of its volume, which leaves no trace in the data itself.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::{notes, wal};
use crate::model::Point;
use crate::site::Site;

/// How far this node's WAL was on disk at its last monitor as the primary.
#[derive(Serialize, Deserialize)]
pub struct Flushed {
    pub term: u64,
    pub point: Point,
}

pub fn file(site: Site) -> PathBuf {
    notes::outside_the_data(site, "flushed.json")
}

/// Whether pg_wal has the page with the last byte before the point.
fn has_wal_up_to(site: Site, control: &Control, point: Point) -> bool {
    let last_byte = point.lsn.saturating_sub(1);
    let page = last_byte - last_byte % control.page_size;
    let mut segments = wal::written_segments(&site.data().join("pg_wal"));
    let found = segments.find(|(segment, _)| {
        segment.start.timeline == point.timeline
            && (segment.start.lsn..segment.end()).contains(&page)
    });
    let Some((segment, path)) = found else {
        return false;
    };
    // A switch to the next file, as for a backup, leaves the rest of this one blank.
    point.lsn == segment.end() || wal::has_page(segment, &path, page)
}

/// The term in which this node, as the primary, wrote WAL that its data no longer has.
pub fn lost_term(site: Site, control: &Control) -> Option<u64> {
    // The note is not synchronised, so a power loss may leave it unreadable.
    let flushed: Flushed = notes::decode(&fs::read(file(site)).ok()?).ok()?;
    let is_replayed = control.checkpoint.max(control.minimum) >= flushed.point;
    let is_whole = is_replayed || has_wal_up_to(site, control, flushed.point);
    (!is_whole).then_some(flushed.term)
}
