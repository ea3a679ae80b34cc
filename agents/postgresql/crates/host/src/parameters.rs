//! The resource's parameters. Their doc comments are the agent's meta-data.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ocf_sdk::{Choice, Parameters, Secret};
use ocfkit_pg_core::procedure::Observation;

use crate::paths::with_suffix;
use crate::session::Session;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Replication {
    Async,
    Sync,
}

/// A PostgreSQL server with streaming replication and automatic failover.
///
/// Configure it as a promotable clone with notify=true. It takes the parameters of PAF's pgsqlms,
/// and supports PostgreSQL 14 to 18.
#[derive(Parameters)]
pub struct Postgres {
    /// The directory with postgresql.conf, which is usually the data directory too.
    #[ocf(unique, default = "/var/lib/pgsql/data")]
    pub(crate) pgdata: PathBuf,
    /// The data directory, if it is not pgdata.
    pub(crate) datadir: Option<PathBuf>,
    /// The directory with pg_ctl. If it is not in the default one, the usual places for the data's
    /// version are tried.
    #[ocf(default = "/usr/bin")]
    pub(crate) bindir: PathBuf,
    /// The user that owns the server. It must be able to connect locally as a superuser, with no
    /// password.
    #[ocf(default = "postgres")]
    pub(crate) system_user: String,
    /// The socket directory or address to connect to, if the server has no socket.
    #[ocf(default = "/tmp")]
    pub(crate) pghost: String,
    /// The port that the server's configuration sets, on every node.
    #[ocf(default = 5432, range = 1..)]
    pub(crate) pgport: u16,
    /// More arguments for the server, such as "-c
    /// config_file=/etc/postgresql/15/main/postgresql.conf".
    pub(crate) start_opts: Option<String>,
    /// What a failover may cost.
    ///
    /// With sync, nothing: each commit waits for sync_standbys standbys, and only a node that
    /// provably has them all is promoted. With async, the commits that had not reached any standby.
    /// If it is not set, the mode is sync, and sync_fallback is on.
    pub(crate) replication: Option<Replication>,
    /// In sync mode, how many standbys must have a commit before it is acknowledged.
    ///
    /// A failover then needs all synchronous standbys but this many less one.
    #[ocf(reloadable, default = 1, range = 1..=31)]
    pub(crate) sync_standbys: u8,
    /// In sync mode, whether commits wait for fewer standbys when fewer are left, and in the end
    /// for none.
    ///
    /// While the primary is alone, no other node is promoted unless it has all that the primary
    /// wrote. It is on if replication is not set, and off otherwise. It has no effect in a cluster
    /// without fencing.
    #[ocf(reloadable)]
    pub(crate) sync_fallback: Option<bool>,
    /// The nodes that commits never wait for, with spaces between them.
    #[ocf(reloadable)]
    pub(crate) never_sync: Vec<String>,
    /// The nodes that are never promoted, with spaces between them.
    #[ocf(reloadable)]
    pub(crate) never_promote: Vec<String>,
    /// The lag in bytes beyond which a standby is not promoted, or 0 for no limit.
    ///
    /// In async mode a failover then loses at most this much WAL, and what was written since the
    /// primary's last monitor.
    #[ocf(reloadable, default = 0)]
    pub(crate) maxlag: u64,
    /// Whether to fill an empty data directory from a peer.
    ///
    /// One that cannot be rewound, or is too far behind, is then also moved to keep_dir and
    /// replaced.
    #[ocf(reloadable)]
    pub(crate) auto_clone: bool,
    /// A shell command that makes a copy, in the place of pg_basebackup.
    ///
    /// It runs as system_user, and fills the empty directory $PGDATA. $SOURCE is the primary's
    /// host.
    #[ocf(reloadable)]
    pub(crate) clone_command: Option<String>,
    /// The role with which nodes connect to each other, if not system_user.
    pub(crate) replication_user: Option<String>,
    /// Its password, if pg_hba.conf asks for one and no .pgpass has it.
    ///
    /// The primary creates the role if it is missing, and gives it this password if it has none.
    #[ocf(reloadable)]
    pub(crate) replication_password: Option<Secret>,
    /// The host name of a node on the replication network, with {node} for its name in the cluster.
    #[ocf(default = "{node}")]
    pub(crate) node_host: String,
    /// The most WAL to keep for an absent standby, in megabytes, unless the configuration sets
    /// max_slot_wal_keep_size.
    ///
    /// It does not limit the slots of subscribers and backup tools.
    #[ocf(default = 4096, range = 64..=2_000_000_000)]
    pub(crate) wal_retention: u32,
    /// Where WAL and data are put aside before a rewind or a new copy, if not in the data
    /// directory's name with ".kept" added.
    pub(crate) keep_dir: Option<PathBuf>,
    /// The file for the server's output, if not /var/log/postgresql/postgresql-RESOURCE.log.
    pub(crate) logfile: Option<PathBuf>,
    /// It has no effect: PostgreSQL 12 did away with recovery.conf.
    #[ocf(deprecated)]
    #[expect(dead_code, reason = "PAF configurations may still set it")]
    recovery_template: Option<String>,
    #[ocf(skip)]
    pub(crate) session: Session,
    #[ocf(skip)]
    pub(crate) last_observation: LastObservation,
}

impl Postgres {
    pub(crate) fn data_dir(&self) -> &Path {
        self.datadir.as_deref().unwrap_or(&self.pgdata)
    }

    pub(crate) fn keep_dir(&self) -> PathBuf {
        self.keep_dir
            .clone()
            .unwrap_or_else(|| with_suffix(self.data_dir(), "kept"))
    }
}

/// What this call has last observed, so that a monitor asks only once.
#[derive(Default)]
pub struct LastObservation(Mutex<Option<Observation>>);

impl LastObservation {
    pub fn lock(&self) -> MutexGuard<'_, Option<Observation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
