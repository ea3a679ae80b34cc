//! What one action leaves for the next on the same node. Stop and a reboot clear it. Times are
//! milliseconds since boot.

use serde::{Deserialize, Serialize, Serializer};

use super::action::RepairKind;
use super::archive::ArchiveMemo;
use super::facts::ConfigCheck;
use super::timed::Timed;
use super::wal::WalPoint;

/// What the agent remembers on this node between two actions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memo {
    /// The other nodes that may run an instance. Monitors get no notify lists.
    pub peers: Option<Vec<String>>,
    pub active_peers: Vec<String>,
    /// The line that crm_mon shows.
    #[serde(rename = "shown")]
    pub shown_status: Option<Timed<String>>,
    pub warning: Option<String>,
    #[serde(rename = "proofreading")]
    pub config_check: ConfigCheck,
    pub archive: ArchiveMemo,
    /// Since when nothing can be written.
    pub full_since: Option<u64>,
    /// When a monitor last did the chores that are seldom needed.
    #[serde(rename = "tidied_at")]
    pub chores_done_at: Option<u64>,

    /// Whether the resource counts as started, though its server is yet to open.
    pub is_joining: bool,
    /// The raised limits with which the server was launched, if it should be up.
    #[serde(rename = "launched")]
    pub launched_with: Option<Vec<String>>,
    #[serde(rename = "need")]
    pub needed_repair: Option<NeededRepair>,
    /// Whom the running rewind or copy reads from.
    #[serde(rename = "repairing")]
    pub repair_source: Option<String>,
    /// How often it was rewound since it last streamed.
    pub rewinds: u32,
    /// Whether the data is a copy that is yet to stream.
    pub is_new_copy: bool,
    /// The administrator's request for a copy that was last fulfilled.
    pub copied_for: Option<String>,
    /// When to try a repair or a connection again.
    pub retry_at: u64,

    pub source: StreamSource,
    /// Whether the administrator's delays, and perhaps the archive, are set aside until it streams.
    #[serde(rename = "is_hurried")]
    pub is_catching_up: bool,
    #[serde(rename = "shuns_archive")]
    pub skips_archive: bool,
    /// Whether this standby can be taken to have what the primary has, but for lag.
    pub is_following: bool,
    /// What the server was last seen at, and since when.
    pub progress: Timed<String>,
    /// The report that the peers were last given.
    pub published: Option<Timed<String>>,
    /// When a streaming standby last made sure that its source is the primary.
    pub verified_at: u64,

    /// The primary's circumstances when it last told the cluster of them, and when that was.
    pub announced: Option<Timed<String>>,
    /// The term in which it is the primary.
    pub term: u64,
    /// When the primary last took back overrides and requests for a copy.
    pub revoked_at: u64,
    /// Whether the last upkeep of the primary left nothing to do.
    #[serde(rename = "is_tended")]
    pub is_upkeep_done: bool,
    /// Whether it has been the primary with no witnesses, and the record is yet to say how far its
    /// commits go.
    pub is_async_primary: bool,
    /// Why the no-loss guarantee does not hold.
    pub lapse: Option<String>,
    pub mark: Option<SyncMark>,
    pub awaited: AwaitedStandbys,
    /// The floor on record.
    pub floor: u64,
    pub connected: ConnectedPeers,
    /// Whether the cluster had no fencing when the primary last asked.
    pub lacks_fencing: bool,
    /// When the primary last gave up the WAL of a standby that was too far behind.
    pub released_at: Option<u64>,
}

/// The standbys that are about to follow a new primary. It is stored as a pair.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct AwaitedStandbys {
    pub nodes: Vec<String>,
    /// Until when the primary counts on them.
    pub until: u64,
}

impl Serialize for AwaitedStandbys {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        (&self.nodes, self.until).serialize(serializer)
    }
}

/// The peers that are connected to the primary. It is stored as a pair.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct ConnectedPeers {
    pub nodes: Vec<String>,
    /// Where the WAL ended when just these were first seen. No other peer has more.
    pub since_lsn: u64,
}

impl Serialize for ConnectedPeers {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        (&self.nodes, self.since_lsn).serialize(serializer)
    }
}

/// A repair that the data needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeededRepair {
    pub kind: RepairKind,
    pub why: String,
    pub failures: u32,
    pub unclear_since: Option<u64>,
    pub last_error: Option<String>,
}

/// What a standby was last told to stream from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StreamSource {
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
pub struct SyncMark {
    pub settings: String,
    pub since: u64,
    pub point: Option<WalPoint>,
}

impl Memo {
    pub fn require_repair(&mut self, kind: RepairKind, why: String) {
        self.needed_repair = Some(NeededRepair {
            kind,
            why,
            failures: 0,
            unclear_since: None,
            last_error: None,
        });
        self.retry_at = 0;
    }

    pub fn needed_repair_kind(&self) -> Option<RepairKind> {
        self.needed_repair.as_ref().map(|repair| repair.kind)
    }

    /// What is still true once the server has gone.
    pub fn cleared(&self) -> Self {
        let Self {
            peers,
            active_peers,
            shown_status,
            warning,
            ..
        } = self.clone();
        Self {
            peers,
            active_peers,
            shown_status,
            warning,
            ..Self::default()
        }
    }
}
