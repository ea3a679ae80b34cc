//! Everything that the agent can do to a server or to the cluster.

use ocf_sdk::Score;
use serde::{Deserialize, Serialize};

use super::archive::{ArchiveNews, WalFile};
use super::attributes::{Announcement, PositionReport, PromotionRecord};
use super::wal::WalPoint;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairKind {
    Rewind,
    Copy,
    /// Ending the last primary's crash recovery with no standby mode and no clients.
    Recover,
}

/// One step that a decision asks for. A [`Node`](crate::node::Node) carries it out.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Inform(String),
    Warn(String),
    /// Shows the operator a line in crm_mon, or takes it away.
    ShowStatus(Option<String>),
    /// The same for what needs attention on a node that does its work.
    ShowWarning(Option<String>),
    WriteRecord(PromotionRecord),
    /// Fails unless any later election must find what this node writes.
    EnsureHeard,
    /// Writes a record of term 0, which names the node that was last shut down as a primary.
    ClaimFirstPrimary(PromotionRecord),
    /// Tells the peers how far this node's data goes.
    PublishReport {
        term: u64,
        report: PositionReport,
    },
    WithdrawReport,
    /// Tells the standbys that this node is in its role as the primary.
    Announce {
        term: u64,
        announcement: Announcement,
    },
    WithdrawAnnouncement,
    RevokeOverrides,
    WithdrawCopyRequest,
    /// Sets the promotion score of a node.
    Score(String, Score),

    /// Has the last primary write its lowered limits to the WAL, where no client can reach it.
    LowerLimits,
    /// Starts the server as a standby of nobody.
    Launch {
        raised: Vec<String>,
        uses_archive: bool,
    },
    /// Asks for a clean shutdown, and does not wait.
    AskToShutDown,
    /// Ends the server, by force if need be.
    ShutDown,
    /// Ends one idle session.
    EvictIdleClient,
    BeginRepair {
        kind: RepairKind,
        source: PromotionRecord,
    },
    EndRepair,
    /// Gives up the settings that the agent has no use for under the present policy.
    HandBackSettings,
    /// Notes which volumes hold the data, so that one that fails to mount is not taken for an empty
    /// directory.
    NoteVolumes,
    /// Notes how far the primary's WAL is on disk, so that a snapshot which replaces the data can
    /// be told from it.
    NoteFlushed {
        term: u64,
        point: WalPoint,
    },

    /// Drops the slots that it kept as a primary.
    DropSlots,
    /// Takes away each way out of recovery but promote.
    GuardRecovery,
    /// Leaves the standby with no server to stream from.
    StopStreaming {
        uses_archive: bool,
    },
    StopReceiver,
    /// Resumes replay, and ends the queries that are in its way.
    UnblockReplay,
    Follow {
        node: String,
        is_primary: bool,
        uses_archive: bool,
    },
    /// Hands back the settings that were displaced in order to catch up quickly.
    RestoreReplaySettings,
    /// Drops the failover slots that it had as a primary, so that the new primary's can take their
    /// names.
    YieldFailoverSlots,

    RequireStandbys(Quorum),
    /// Keeps logical subscribers from getting ahead of these standbys.
    HoldSubscribers(Vec<String>),
    ProvideSlots(Vec<String>),
    /// Drops the slots of these nodes, and removes the WAL that only they held.
    ReleaseWal(Vec<String>),
    /// Makes sure that the peers can log in.
    ProvideRole,
    /// Makes sure that a peer can be rewound from this server.
    AllowRewind,
    Promote {
        timeline: u32,
        /// How far it has replayed.
        from: WalPoint,
    },
    /// Ends the replication connections of these nodes.
    DisconnectStandbys(Vec<String>),

    /// Holds on to these files of pg_wal until they are archived.
    Spool(Vec<WalFile>),
    /// Removes files from the spool that another node has archived.
    Unspool(Vec<WalFile>),
    /// Begins to archive these files of the spool, in this order and in the background.
    Push(Vec<WalFile>),
    StopPushing,
    /// Moves files from the spool to keep_dir.
    GiveUpPushing(Vec<WalFile>),
    SendArchiveNews(Vec<String>, ArchiveNews),
}

impl Action {
    /// Whether what follows is safe even if this fails.
    pub fn is_optional(&self) -> bool {
        matches!(
            self,
            Self::ShowStatus(_)
                | Self::ShowWarning(_)
                | Self::ClaimFirstPrimary(_)
                | Self::PublishReport { .. }
                | Self::Announce { .. }
                | Self::WithdrawAnnouncement
                | Self::RevokeOverrides
                | Self::Score(..)
                | Self::LowerLimits
                | Self::DropSlots
                | Self::RestoreReplaySettings
                | Self::YieldFailoverSlots
                | Self::HoldSubscribers(_)
                | Self::WithdrawCopyRequest
                | Self::ProvideSlots(_)
                | Self::ReleaseWal(_)
                | Self::ProvideRole
                | Self::AllowRewind
                | Self::NoteVolumes
                | Self::NoteFlushed { .. }
                | Self::SendArchiveNews(..)
        )
    }
}

/// Commits wait for `count` of the nodes, which may be for none or for more than there are.
#[derive(Clone, Debug, PartialEq)]
pub struct Quorum {
    pub count: usize,
    pub nodes: Vec<String>,
}
