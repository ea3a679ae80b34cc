//! What one action leaves for the next on the same node. Stop and a reboot clear it. Times are milliseconds since boot.

use serde::{Deserialize, Serialize};

use super::{ArchiveMemo, Point, Proofreading, RepairKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memo {
    /// The other nodes that may run an instance. Monitors get no notify lists.
    pub peers: Option<Vec<String>>,
    pub active_peers: Vec<String>,
    pub shown: Option<(String, u64)>,
    pub warning: Option<String>,
    pub proofreading: Proofreading,
    pub archive: ArchiveMemo,
    /// Since when nothing can be written.
    pub full_since: Option<u64>,
    /// When a monitor last did the chores that are seldom needed.
    pub tidied_at: Option<u64>,

    /// Whether the resource counts as started, though its server is yet to open.
    pub is_joining: bool,
    /// The raised limits with which the server was launched, if it should be up.
    pub launched: Option<Vec<String>>,
    pub need: Option<Need>,
    /// Whom the running rewind or copy reads from.
    pub repairing: Option<String>,
    pub rewinds: u32,
    /// Whether the data is a copy that is yet to stream.
    pub is_new_copy: bool,
    /// The administrator's request for a copy that was last fulfilled.
    pub copied_for: Option<String>,
    /// When to try a repair or a connection again.
    pub retry_at: u64,

    pub source: Source,
    /// Whether the administrator's delays, and perhaps the archive, are set aside until it streams.
    pub is_hurried: bool,
    pub shuns_archive: bool,
    /// Whether this standby can be taken to have what the primary has, but for lag.
    pub is_following: bool,
    /// What the server was last seen at, and since when.
    pub progress: (String, u64),
    pub published: Option<(String, u64)>,
    /// When a streaming standby last made sure that its source is the primary.
    pub verified_at: u64,

    /// The primary's circumstances when it last told the cluster of them, and when that was.
    pub announced: Option<(String, u64)>,
    /// The term in which it is the primary.
    pub term: u64,
    pub revoked_at: u64,
    pub is_tended: bool,
    /// Whether it has been the primary with no witnesses, and the record is yet to say how far its commits go.
    pub is_async_primary: bool,
    pub lapse: Option<String>,
    pub mark: Option<Mark>,
    /// The standbys that are about to follow a new primary, and until when it counts on them.
    pub awaited: (Vec<String>, u64),
    /// The floor on record.
    pub floor: u64,
    /// The peers that are connected, and where the WAL ended when they were first seen so. No other has more.
    pub connected: (Vec<String>, u64),
    /// Whether the cluster had no fencing when the primary last asked.
    pub lacks_fencing: bool,
    /// When the primary last gave up the WAL of a standby that was too far behind.
    pub released_at: Option<u64>,
}

/// A repair that the data needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub kind: RepairKind,
    pub why: String,
    pub failures: u32,
    pub unclear_since: Option<u64>,
    pub last_error: Option<String>,
}

/// What a standby was last told to stream from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Something else started it.
    #[default]
    Unknown,
    Nobody,
    Primary {
        node: String,
        term: u64,
    },
    Peer,
}

/// A point beyond which each commit was acknowledged under the present settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub settings: String,
    pub since: u64,
    pub point: Option<Point>,
}

impl Memo {
    pub fn require(&mut self, kind: RepairKind, why: String) {
        self.need = Some(Need {
            kind,
            why,
            failures: 0,
            unclear_since: None,
            last_error: None,
        });
        self.retry_at = 0;
    }

    /// What is still true once the server has gone.
    pub fn cleared(&self) -> Self {
        let Self {
            peers,
            active_peers,
            shown,
            warning,
            ..
        } = self.clone();
        Self {
            peers,
            active_peers,
            shown,
            warning,
            ..Self::default()
        }
    }
}
