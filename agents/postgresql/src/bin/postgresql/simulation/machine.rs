//! One simulated node, with its PostgreSQL server.

use ocf_sdk::Score;

use super::archive::Outbox;
use crate::model::{History, Memo, Point, RepairKind};

/// One WAL record. Its LSN is its place in the log, and no two anywhere have the same id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub timeline: u32,
    pub id: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Process {
    #[default]
    Down,
    Crashed,
    Recovering {
        until: u64,
    },
    Stopping,
    Standby,
    Primary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shutdown {
    #[default]
    AsPrimary,
    AsStandby,
    Unclean,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub kind: RepairKind,
    pub source: usize,
    pub ends: u64,
    pub has_failed: bool,
    pub is_done: bool,
}

/// A connection to another server, as both ends see it.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    pub source: usize,
    /// What the source has been told.
    pub flushed: usize,
    /// A source that loses power closes nothing.
    pub dead_since: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    // On disk. With no WAL there is no whole data directory.
    pub wal: Vec<Entry>,
    pub oldest: usize,
    pub shutdown: Shutdown,
    pub has_standby_signal: bool,
    pub is_backup: bool,
    /// How far it must get after a copy from a backup.
    pub debt: Point,
    pub source: Option<usize>,
    /// `None` if commits wait for nobody.
    pub names: Option<Vec<usize>>,
    /// For how many of those.
    pub required: usize,
    pub outbox: Outbox,

    // In memory.
    pub process: Process,
    pub replayed: usize,
    pub stream: Option<Stream>,
    pub has_received: bool,
    /// Commits that wait for a standby, by LSN.
    pub waiting: Vec<usize>,
    pub job: Option<Job>,
    pub memo: Memo,

    // In the cluster.
    pub report: Option<String>,
    pub lead: Option<String>,
    pub score: Option<Score>,
    pub copy_request: Option<String>,
    pub archive_news: Option<String>,
    /// The record as it has written it while cut off. No other node will see that.
    pub own_record: Option<String>,

    // Faults, each with the time at which it ends.
    pub is_off: bool,
    pub is_cut_off: bool,
    pub away_until: u64,
    pub lags_until: u64,
    pub full_until: u64,
    pub slow_until: u64,
    pub query_until: u64,
    pub toolless_until: u64,
    pub is_timed_out: bool,
}

impl Machine {
    pub fn point(&self, lsn: usize) -> Point {
        Point {
            timeline: self.wal[lsn - 1].timeline,
            lsn: lsn as u64,
        }
    }

    pub fn end(&self) -> Point {
        self.point(self.wal.len())
    }

    pub fn history(&self, lsn: usize) -> History {
        let is_last_of_timeline =
            |index: &usize| self.wal[*index - 1].timeline != self.wal[*index].timeline;
        History(
            (1..lsn)
                .filter(is_last_of_timeline)
                .map(|index| self.point(index))
                .collect(),
        )
    }

    pub fn holds(&self, lsn: usize, entry: Entry) -> bool {
        self.wal.get(lsn - 1) == Some(&entry)
    }

    pub fn is_prefix_of(&self, other: &Self) -> bool {
        self.wal
            .last()
            .is_some_and(|last| other.holds(self.wal.len(), *last))
    }

    pub fn is_open(&self) -> bool {
        matches!(self.process, Process::Standby | Process::Primary)
    }

    pub fn is_reachable(&self) -> bool {
        !self.is_off && !self.is_cut_off
    }

    pub fn halt(&mut self, process: Process) {
        (self.process, self.stream, self.has_received) = (process, None, false);
        self.waiting.clear();
    }

    pub fn leave_cluster(&mut self) {
        (
            self.report,
            self.lead,
            self.score,
            self.copy_request,
            self.own_record,
        ) = (None, None, None, None, None);
        self.archive_news = None;
    }

    pub fn lose_power(&mut self) {
        self.halt(if self.process == Process::Down {
            Process::Down
        } else {
            Process::Crashed
        });
        (self.is_off, self.is_cut_off, self.job, self.memo) = (true, false, None, Memo::default());
    }
}
