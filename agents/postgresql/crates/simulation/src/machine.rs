//! One simulated node, with its PostgreSQL server.

use std::collections::BTreeSet;

use ocf_sdk::Score;
use ocfkit_pg_core::model::{ArchiveBacklog, Memo, RepairKind, TimelineHistory, WalFile, WalPoint};

use crate::archive::{Outbox, SEGMENT_LENGTH, segment_file};

/// One WAL record. Its LSN is its place in the log, and no two anywhere have the same id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WalRecord {
    pub timeline: u32,
    pub id: u32,
}

/// A WAL record, and where it is in the log.
#[derive(Clone, Copy, Debug)]
pub struct RecordAt {
    pub lsn: usize,
    pub record: WalRecord,
}

/// The state of the server.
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

/// How the server last ended, as pg_control would say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shutdown {
    #[default]
    AsPrimary,
    AsStandby,
    Unclean,
}

/// A rewind or a copy in the background.
#[derive(Clone, Debug)]
pub struct RepairJob {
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

impl Stream {
    pub fn is_live_from(&self, source: usize) -> bool {
        self.source == source && self.dead_since.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    // On disk. With no WAL there is no whole data directory.
    pub wal: Vec<WalRecord>,
    pub oldest: usize,
    pub shutdown: Shutdown,
    pub has_standby_signal: bool,
    pub is_backup: bool,
    /// How far it must get after a copy from a backup.
    pub required_position: WalPoint,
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
    pub job: Option<RepairJob>,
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
    pub tools_fail_until: u64,
    pub is_timed_out: bool,
}

impl Machine {
    pub fn point(&self, lsn: usize) -> WalPoint {
        WalPoint {
            timeline: self.wal[lsn - 1].timeline,
            lsn: lsn as u64,
        }
    }

    pub fn end(&self) -> WalPoint {
        self.point(self.wal.len())
    }

    pub fn history(&self, lsn: usize) -> TimelineHistory {
        let is_last_of_timeline =
            |index: &usize| self.wal[*index - 1].timeline != self.wal[*index].timeline;
        TimelineHistory(
            (1..lsn)
                .filter(is_last_of_timeline)
                .map(|index| self.point(index))
                .collect(),
        )
    }

    pub fn holds(&self, wanted: RecordAt) -> bool {
        self.wal.get(wanted.lsn - 1) == Some(&wanted.record)
    }

    pub fn record_at(&self, lsn: usize) -> RecordAt {
        RecordAt {
            lsn,
            record: self.wal[lsn - 1],
        }
    }

    pub fn last_record(&self) -> Option<RecordAt> {
        (!self.wal.is_empty()).then(|| self.record_at(self.wal.len()))
    }

    pub fn is_prefix_of(&self, other: &Self) -> bool {
        self.last_record().is_some_and(|last| other.holds(last))
    }

    pub fn is_open(&self) -> bool {
        matches!(self.process, Process::Standby | Process::Primary)
    }

    pub fn is_reachable(&self) -> bool {
        !self.is_off && !self.is_cut_off
    }

    pub fn halt(&mut self, process: Process) {
        self.process = process;
        self.stream = None;
        self.has_received = false;
        self.waiting.clear();
    }

    pub fn leave_cluster(&mut self) {
        self.report = None;
        self.lead = None;
        self.score = None;
        self.copy_request = None;
        self.own_record = None;
        self.archive_news = None;
    }

    pub fn lose_power(&mut self) {
        self.halt(if self.process == Process::Down {
            Process::Down
        } else {
            Process::Crashed
        });
        self.is_off = true;
        self.is_cut_off = false;
        self.job = None;
        self.memo = Memo::default();
    }

    pub fn finished_wal(&self, history: &TimelineHistory) -> Vec<WalFile> {
        let ends = (SEGMENT_LENGTH..=self.wal.len())
            .step_by(SEGMENT_LENGTH)
            .map(|lsn| self.point(lsn));
        let segments = ends
            .filter(|end| history.passes(*end))
            .map(|end| segment_file(end.timeline, end.lsn as usize));
        let timelines = history
            .0
            .iter()
            .map(|fork| fork.timeline)
            .filter(|timeline| *timeline > 1);
        let sorted: BTreeSet<WalFile> = segments.chain(timelines.map(WalFile::history)).collect();
        sorted.into_iter().collect()
    }

    /// Marks what the record that it has just written as a primary completes.
    pub fn mark_ready(&mut self) {
        let WalPoint { timeline, .. } = self.end();
        let lsn = self.wal.len();
        if lsn > 1 && self.point(lsn - 1).timeline != timeline {
            self.outbox.ready.insert(WalFile::history(timeline));
        }
        if lsn.is_multiple_of(SEGMENT_LENGTH) {
            self.outbox.ready.insert(segment_file(timeline, lsn));
        }
    }

    pub fn backlog(&self) -> ArchiveBacklog {
        let open = self
            .wal
            .last()
            .map(|last| segment_file(last.timeline, self.wal.len() + 1))
            .unwrap_or_default();
        ArchiveBacklog {
            servers_next: self.outbox.ready.iter().cloned().fold(open, WalFile::min),
            spool: self.outbox.spool.iter().cloned().collect(),
            ..ArchiveBacklog::default()
        }
    }
}
