//! ocf:ocfkit:postgresql.
//!
//! A server is always started as a standby, and becomes writable only in promote, after an election.
//!
//! Each action is a [`procedure`]: [`gather`] finds the facts and changes nothing, [`decide`] turns them into actions
//! with a reason, and [`act`] carries those out. Rewinds and copies are left to a [`worker`] in the background.

mod account;
mod act;
mod agent;
mod decide;
mod gather;
mod model;
mod node;
mod procedure;
#[cfg(test)]
mod simulation;
mod site;
mod sql;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ocf_sdk::{Choice, Definition, Parameters, Secret};

#[derive(Choice, Clone, Copy, PartialEq)]
enum Replication {
    Async,
    Sync,
}

/// A PostgreSQL server with streaming replication and automatic failover.
///
/// Configure it as a promotable clone with notify=true. It takes the parameters of PAF's pgsqlms,
/// and supports PostgreSQL 14 to 18.
#[derive(Parameters)]
struct Postgres {
    /// The directory with postgresql.conf, which is usually the data directory too.
    #[ocf(unique, default = "/var/lib/pgsql/data")]
    pgdata: PathBuf,
    /// The data directory, if it is not pgdata.
    datadir: Option<PathBuf>,
    /// The directory with pg_ctl. If it is not in the default one, the usual places for the data's version are tried.
    #[ocf(default = "/usr/bin")]
    bindir: PathBuf,
    /// The user that owns the server. It must be able to connect locally as a superuser, with no password.
    #[ocf(default = "postgres")]
    system_user: String,
    /// The socket directory or address to connect to, if the server has no socket.
    #[ocf(default = "/tmp")]
    pghost: String,
    /// The port that the server's configuration sets, on every node.
    #[ocf(default = 5432, range = 1..)]
    pgport: u16,
    /// More arguments for the server, such as "-c config_file=/etc/postgresql/15/main/postgresql.conf".
    start_opts: Option<String>,
    /// What a failover may cost.
    ///
    /// With sync, nothing: each commit waits for sync_standbys standbys, and only a node that provably has them all is
    /// promoted. With async, the commits that had not reached any standby. If it is not set, the mode is sync, and
    /// sync_fallback is on.
    replication: Option<Replication>,
    /// In sync mode, how many standbys must have a commit before it is acknowledged.
    ///
    /// A failover then needs all synchronous standbys but this many less one.
    #[ocf(reloadable, default = 1, range = 1..=31)]
    sync_standbys: u8,
    /// In sync mode, whether commits wait for fewer standbys when fewer are left, and in the end for none.
    ///
    /// While the primary is alone, no other node is promoted unless it has all that the primary wrote. It is on
    /// if replication is not set, and off otherwise. It has no effect in a cluster without fencing.
    #[ocf(reloadable)]
    sync_fallback: Option<bool>,
    /// The nodes that commits never wait for, with spaces between them.
    #[ocf(reloadable)]
    never_sync: Vec<String>,
    /// The nodes that are never promoted, with spaces between them.
    #[ocf(reloadable)]
    never_promote: Vec<String>,
    /// The lag in bytes beyond which a standby is not promoted, or 0 for no limit.
    ///
    /// In async mode a failover then loses at most this much WAL, and what was written since the primary's last monitor.
    #[ocf(reloadable, default = 0)]
    maxlag: u64,
    /// Whether to fill an empty data directory from a peer.
    ///
    /// One that cannot be rewound, or is too far behind, is then also moved to keep_dir and replaced.
    #[ocf(reloadable)]
    auto_clone: bool,
    /// A shell command that makes a copy, in the place of pg_basebackup.
    ///
    /// It runs as system_user, and fills the empty directory $PGDATA. $SOURCE is the primary's host.
    #[ocf(reloadable)]
    clone_command: Option<String>,
    /// The role with which nodes connect to each other, if not system_user.
    replication_user: Option<String>,
    /// Its password, if pg_hba.conf asks for one and no .pgpass has it.
    ///
    /// The primary creates the role if it is missing, and gives it this password if it has none.
    #[ocf(reloadable)]
    replication_password: Option<Secret>,
    /// The host name of a node on the replication network, with {node} for its name in the cluster.
    #[ocf(default = "{node}")]
    node_host: String,
    /// The most WAL to keep for an absent standby, in megabytes, unless the configuration sets max_slot_wal_keep_size.
    ///
    /// It does not limit the slots of subscribers and backup tools.
    #[ocf(default = 4096, range = 64..=2_000_000_000)]
    wal_retention: u32,
    /// Where WAL and data are put aside before a rewind or a new copy, if not in the data directory's name with ".kept" added.
    keep_dir: Option<PathBuf>,
    /// The file for the server's output, if not /var/log/postgresql/postgresql-RESOURCE.log.
    logfile: Option<PathBuf>,
    /// It has no effect: PostgreSQL 12 did away with recovery.conf.
    #[ocf(deprecated)]
    #[expect(dead_code, reason = "PAF configurations may still set it")]
    recovery_template: Option<String>,
    #[ocf(skip)]
    session: sql::Session,
    #[ocf(skip)]
    observed: agent::Observed,
}

fn main() -> ExitCode {
    match &std::env::args_os().collect::<Vec<_>>()[..] {
        [_, flag, job] if flag == worker::FLAG => return worker::main(&job.to_string_lossy()),
        [_, flag, job] if flag == worker::push::FLAG => {
            return worker::push::main(&job.to_string_lossy());
        }
        _ => {}
    }
    let seconds = Duration::from_secs;
    Definition::<Postgres>::promotable("postgresql")
        .version(env!("CARGO_PKG_VERSION"))
        .notify(agent::notified)
        .reload(|postgres, cx| act::reload(site::Site::new(postgres, cx)))
        .reload_agent(|postgres, cx| act::refresh_password(site::Site::new(postgres, cx)))
        .action(ocfkit_agents::SURVEY_ACTION, |postgres, cx| {
            gather::survey::print(site::Site::new(postgres, cx))
        })
        .refresh_score_every(seconds(120))
        .monitor(0, seconds(5))
        .timeout("monitor", seconds(10))
        .timeout("start", seconds(300))
        .timeout("stop", seconds(60))
        .timeout("promote", seconds(120))
        .timeout("demote", seconds(120))
        .timeout("notify", seconds(60))
        .run()
}
