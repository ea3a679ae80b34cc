//! The WAL archive, and each node's share in filling it.

use std::collections::BTreeSet;

use super::machine::Machine;
use super::world::World;
use crate::model::{Backlog, History, Point, WalFile};

/// In records.
const SEGMENT: usize = 16;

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
fn segment(timeline: u32, lsn: usize) -> WalFile {
    WalFile(format!("{timeline:08X}{:016X}", (lsn - 1) / SEGMENT))
}

impl Machine {
    pub fn finished_wal(&self, way: &History) -> Vec<WalFile> {
        let ends = (SEGMENT..=self.wal.len())
            .step_by(SEGMENT)
            .map(|lsn| self.point(lsn));
        let segments = ends
            .filter(|end| way.passes(*end))
            .map(|end| segment(end.timeline, end.lsn as usize));
        let timelines = way
            .0
            .iter()
            .map(|left| left.timeline)
            .filter(|timeline| *timeline > 1);
        BTreeSet::from_iter(segments.chain(timelines.map(WalFile::history)))
            .into_iter()
            .collect()
    }

    /// Marks what the record that it has just written as a primary completes.
    pub fn mark_ready(&mut self) {
        let Point { timeline, .. } = self.end();
        let lsn = self.wal.len();
        if lsn > 1 && self.point(lsn - 1).timeline != timeline {
            self.outbox.ready.insert(WalFile::history(timeline));
        }
        if lsn.is_multiple_of(SEGMENT) {
            self.outbox.ready.insert(segment(timeline, lsn));
        }
    }

    pub fn backlog(&self) -> Backlog {
        let open = self
            .wal
            .last()
            .map(|last| segment(last.timeline, self.wal.len() + 1))
            .unwrap_or_default();
        Backlog {
            servers_next: self.outbox.ready.iter().cloned().fold(open, WalFile::min),
            spool: self.outbox.spool.iter().cloned().collect(),
            ..Backlog::default()
        }
    }
}

impl World {
    pub fn run_archiver(&mut self, node: usize) {
        if self.now >= self.archive.down_until {
            self.archive
                .files
                .append(&mut self.machines[node].outbox.ready);
        }
    }

    pub fn push(&mut self, node: usize, files: &[WalFile]) {
        for file in files.iter().filter(|_| self.now >= self.archive.down_until) {
            let is_new = self.archive.files.insert(file.clone());
            self.oracle.tally.pushes += u64::from(is_new);
            if is_new || !self.archive.is_strict {
                self.machines[node].outbox.spool.remove(file);
            }
        }
    }

    /// The first file on the way to this node's timeline that the archive lacks.
    pub fn hole_in_archive(&self, node: usize) -> Option<WalFile> {
        let machine = &self.machines[node];
        let ancestors = machine.history(machine.wal.len());
        machine
            .finished_wal(&ancestors)
            .into_iter()
            .find(|file| !self.archive.files.contains(file))
    }
}
