//! What can be found out about this node without changing it.

use std::path::PathBuf;

use ocf_sdk::Error;
use serde::{Deserialize, Serialize};

use super::attributes::DataExtent;
use super::wal::{TimelineHistory, WalPoint};

/// What the local server is doing.
#[derive(Clone, Debug)]
pub enum ServerState {
    Down(Leftovers),
    Suspended,
    Stopping,
    /// It has not yet opened for clients.
    Recovering(Recovery),
    Unresponsive(NoAnswer),
    Standby(Replica),
    Primary(Primary),
}

/// What a server that is down has left behind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leftovers {
    Nothing,
    PidFile,
    Processes,
}

/// Why a server that has opened gives no answer.
#[derive(Clone, Debug)]
pub enum NoAnswer {
    NoConnectionsLeft,
    /// It works, but will not let the agent in.
    Denied(String),
    Hung,
    Other(String),
}

impl ServerState {
    pub fn is_down(&self) -> bool {
        matches!(self, Self::Down(_))
    }

    /// Whether it answers, in either role.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Standby(_) | Self::Primary(_))
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self, Self::Standby(replica) if replica.lag.is_some())
    }

    pub fn is_out_of_connections(&self) -> bool {
        matches!(self, Self::Unresponsive(NoAnswer::NoConnectionsLeft))
    }
}

impl NoAnswer {
    pub fn reason(&self) -> String {
        match self {
            Self::NoConnectionsLeft => "the server has no connections left".into(),
            Self::Denied(reason) => {
                format!("let system_user connect locally in pg_hba.conf: {reason}")
            }
            Self::Hung => "the server is hung: it does not answer".into(),
            Self::Other(reason) => reason.clone(),
        }
    }
}

impl From<NoAnswer> for Error {
    fn from(no_answer: NoAnswer) -> Self {
        if matches!(no_answer, NoAnswer::Denied(_)) {
            Self::host(no_answer.reason())
        } else {
            Self::attempt(no_answer.reason())
        }
    }
}

/// A server that replays WAL, and has not yet opened.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// The WAL file that is being replayed.
    pub file: Option<String>,
    pub file_end: Option<u64>,
    /// Whether it may need WAL from elsewhere. Recovery from a primary's crash never does.
    pub may_lack_wal: bool,
    pub has_receiver: bool,
}

/// A standby that takes connections.
#[derive(Clone, Debug, Default)]
pub struct Replica {
    /// How many bytes it is behind, if it is streaming.
    pub lag: Option<u64>,
    pub replayed: u64,
    /// How far it has received WAL, if it has tried to since its start.
    pub received: Option<u64>,
    pub has_source: bool,
    pub has_receiver: bool,
    pub replay: Replay,
    /// Whether a recovery target is in force, at which it would leave recovery.
    pub has_target: bool,
    /// Whether a trigger file is set or standby.signal is gone, so that it could leave recovery.
    pub is_unguarded: bool,
    /// If replay is paused: the limits that are lower than the primary's, as `name=needed`.
    pub shortfalls: Vec<String>,
    /// Whether archive_mode is `on`. With `always` a standby archives by itself.
    pub archives: bool,
}

/// What the process that replays WAL is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Replay {
    #[default]
    Working,
    /// It has replayed all the WAL at hand.
    Idle,
    Paused,
    /// It waits for queries.
    Blocked,
    /// It waits for restore_command.
    InArchive,
}

/// A server that takes writes.
#[derive(Clone, Debug, Default)]
pub struct Primary {
    /// How far its WAL is on disk.
    pub point: WalPoint,
    pub senders: Vec<Sender>,
    pub slots: Vec<Slot>,
    /// Whether its logical slots can follow a failover.
    pub has_failover_slots: bool,
    pub synchronous_names: String,
    /// The server's own value. That of a role or a database concerns only its commits.
    pub synchronous_commit: String,
    /// The longest that an asynchronous commit stays off the disk.
    pub flush_delay_ms: u64,
    /// Whether archive_mode is `on`.
    pub archives: bool,
}

/// A replication slot on the primary.
#[derive(Clone, Debug, Default)]
pub struct Slot {
    pub name: String,
    pub is_lost: bool,
    pub is_active: bool,
    /// How far its standby has confirmed the WAL.
    pub confirmed: u64,
    /// Whether it is the agent's, and holds more WAL than wal_retention allows.
    pub is_overdue: bool,
}

/// A replication connection to the primary.
#[derive(Clone, Debug, Default)]
pub struct Sender {
    pub name: String,
    pub is_streaming: bool,
    pub is_copy: bool,
    pub may_acknowledge: bool,
    pub flushed: u64,
}

/// The data directory of a server that is down.
#[derive(Clone, Debug)]
pub enum DataDirectory {
    /// It is empty, or a rewind or copy did not finish.
    Unusable,
    Whole(StoredData),
}

/// What a whole data directory says of itself.
#[derive(Clone, Debug, Default)]
pub struct StoredData {
    pub system: u64,
    pub is_fresh: bool,
    pub checkpoint: WalPoint,
    pub is_shut_down: bool,
    /// Whether it was last shut down as a primary.
    pub was_primary: bool,
    pub is_backup: bool,
    /// The term in which this node, as the primary, wrote WAL that is no longer here.
    pub lost_term: Option<u64>,
    /// The limits that are configured lower than its WAL demands of a standby, as `name=needed`.
    pub shortfalls: Vec<String>,
}

/// What can still be written to the volumes of the data and the WAL, from the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FreeSpace {
    #[default]
    Enough,
    /// For no more than a few files of WAL.
    Low,
    Full,
    ReadOnly,
}

impl FreeSpace {
    pub fn is_writable(self) -> bool {
        self <= Self::Low
    }

    /// The complaint, if nothing can be written.
    pub fn write_error(self) -> Option<&'static str> {
        self.complaint().filter(|_| !self.is_writable())
    }

    pub fn complaint(self) -> Option<&'static str> {
        match self {
            Self::Enough => None,
            Self::Low => Some("the volume of the data or the WAL is nearly full"),
            Self::Full => Some("the volume of the data or the WAL is full"),
            Self::ReadOnly => Some("the volume of the data or the WAL is read-only"),
        }
    }
}

/// What the server makes of its configuration files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigCheck {
    pub files: Vec<PathBuf>,
    /// It changes when one of those does.
    pub stamp: u32,
    pub mistake: Option<String>,
}

/// Where a server's data stands.
#[derive(Clone, Debug)]
pub struct DataPosition {
    pub system: u64,
    /// Whether nothing has been created in it since initdb.
    pub is_fresh: bool,
    /// How far it has replayed, or as a primary written.
    pub point: WalPoint,
    pub reach: DataExtent,
    /// Of the timeline of `point`.
    pub history: TimelineHistory,
    /// Whether it is from a backup, and may still lack commits that this node once acknowledged.
    pub is_incomplete: bool,
    pub has_archive: bool,
    pub wal_dir: Option<String>,
}

impl DataPosition {
    /// The history that a promotion at this place would have.
    pub fn history_if_promoted(&self) -> TimelineHistory {
        TimelineHistory([&self.history.0[..], &[self.point]].concat())
    }
}

/// The state of a rewind or a copy, as its worker tells it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairState {
    Running(String),
    Done,
    Failed(FailureKind, String),
}

/// Whether a repair that has failed is worth another try.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// It says nothing against this data, as when the source is away.
    #[serde(rename = "passing")]
    Transient,
    Unclear,
    #[serde(rename = "lasting")]
    Permanent,
}
