//! ocf:ocfkit:postgresql.
//!
//! A server is always started as a standby, and becomes writable only in promote, after an election.

mod client;
mod configuration;
mod connection;
mod election;
mod history;
mod host;
mod join;
mod limits;
mod primary;
mod repair;
mod server;
mod standby;
mod state;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use ocf_sdk::{
    Agent, Choice, Context, Definition, Error, Notification, Operation, Parameters, Promotable, Result, Score, Secret,
    State,
};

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
    /// With async, the commits that had not reached any standby. With sync, nothing: each commit
    /// waits for one standby, and only a node that provably has them all is promoted.
    #[ocf(default = "async")]
    replication: Replication,
    /// The lag in bytes beyond which a standby is not promoted, or 0 for no limit.
    #[ocf(reloadable, default = 0)]
    maxlag: u64,
    /// Whether to fill an empty data directory from a peer.
    ///
    /// A directory that cannot be rewound is then also moved to keep_dir and replaced. The copy must fit into the start timeout.
    #[ocf(reloadable)]
    auto_clone: bool,
    /// The role with which nodes connect to each other, if not system_user.
    replication_user: Option<String>,
    /// Its password, if pg_hba.conf asks for one and no .pgpass has it.
    replication_password: Option<Secret>,
    /// The host name of a node on the replication network, with {node} for its name in the cluster.
    #[ocf(default = "{node}")]
    node_host: String,
    /// The most WAL to keep for an absent standby, in megabytes, unless the configuration sets max_slot_wal_keep_size.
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
    /// The last answer of the server, so that one monitor asks only once.
    #[ocf(skip)]
    snapshot: Mutex<Option<state::Snapshot>>,
    /// What this monitor has concluded about a standby that is not streaming.
    #[ocf(skip)]
    standing: Mutex<Option<standby::Standing>>,
}

impl Agent for Postgres {
    fn observe(&self, cx: &Context) -> Result<State> {
        self.condition(cx)
    }

    fn start(&self, cx: &Context) -> Result {
        if let Some(clone) = cx.clone_facts().filter(|clone| !clone.notify || clone.promoted_max != Some(1)) {
            let fix = if clone.notify { "promotable=true and promoted-max=1" } else { "notify=true" };
            return Err(Error::everywhere(format!("set {fix} on the clone")));
        }
        self.join(cx)
    }

    fn stop(&self, cx: &Context) -> Result {
        self.shut_down(cx)?;
        self.withdraw(cx);
        Ok(())
    }

    fn validate(&self) -> Result {
        if !self.node_host.contains("{node}") {
            return Err(Error::everywhere("node_host must contain {node}, as in {node}.example.org"));
        } else if self.keep_dir().starts_with(self.data()) {
            return Err(Error::everywhere("keep_dir must lie outside the data directory"));
        }
        Ok(())
    }

    fn check_host(&self, cx: &Context) -> Result {
        self.check_installation(cx)?;
        if cx.is_validation() { self.review_configuration(cx) } else { Ok(()) }
    }

    fn maintain(&self, cx: &Context) -> Result {
        match self.last_snapshot() {
            Some(snapshot) if !snapshot.in_recovery => self.tend_standbys(cx, &snapshot),
            Some(snapshot) if snapshot.lag.is_none() => self.seek_primary(cx),
            _ => Ok(()),
        }
    }
}

impl Promotable for Postgres {
    fn promote(&self, cx: &Context) -> Result {
        self.take_over(cx)
    }

    fn demote(&self, cx: &Context) -> Result {
        self.step_down(cx)
    }

    fn score(&self, cx: &Context, state: &State) -> Result<Score> {
        if state.is_promoted() { Ok(Score::Preference(standby::PRIMARY_SCORE)) } else { self.standby_score(cx) }
    }
}

impl Postgres {
    fn notified(&self, cx: &Context, notification: Notification) -> Result {
        let Some(transition) =
            cx.transition().filter(|_| self.postmaster().is_some_and(|postmaster| postmaster.is_ready()))
        else {
            return Ok(());
        };
        self.note_nodes(cx)?;
        match (notification, self.has_standby_signal()) {
            (Notification::Before(Operation::Promote), true) if !transition.includes_us(Operation::Promote) => {
                self.stand_for_election(cx).map(drop)
            }
            (Notification::After(Operation::Promote), true) => transition
                .promoted()
                .first()
                .filter(|node| **node != cx.node())
                .map_or(Ok(()), |node| self.follow_if_promoted(cx, node)),
            // The last of several nodes to start may complete what the others were waiting for.
            (Notification::After(Operation::Start), true) if transition.promoted().is_empty() => {
                cx.set_score(cx.node(), self.standby_score(cx)?)
            }
            (Notification::After(Operation::Stop), false) => self.dismiss(cx, &transition.nodes(Operation::Stop)),
            (Notification::Before(Operation::Start), false) => self.prepare_for_newcomer(cx),
            _ => Ok(()),
        }
    }
}

fn main() -> ExitCode {
    let seconds = Duration::from_secs;
    Definition::<Postgres>::promotable("postgresql")
        .version(env!("CARGO_PKG_VERSION"))
        .notify(Postgres::notified)
        .reload(|postgres, _| postgres.reload())
        .reload_agent(|_, _| Ok(()))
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
