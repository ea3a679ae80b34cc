//! ocf:ocfkit:redis.
//!
//! A server is always started as a replica of nobody. The SDK runs the election; [`history`] says where the data stands.

mod agent;
mod config;
mod data;
mod files;
mod handover;
mod history;
mod host;
mod journal;
mod launch;
mod marker;
mod password;
mod selinux;
mod server;
mod settings;
mod shutdown;
mod snapshot;
mod socket;
mod volume;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ocf_sdk::{Definition, Parameters, Secret};

/// A Redis or Valkey server with replication and automatic failover.
///
/// Configure it as a promotable clone with notify=true. It supports Redis from 7.0, and Valkey.
#[derive(Parameters)]
struct Redis {
    /// The directory of the data. It is created if its parent exists.
    #[ocf(unique)]
    directory: PathBuf,
    /// The server's configuration file.
    ///
    /// Without one the server has its defaults, and listens on every address.
    config: Option<PathBuf>,
    /// The server's program, if not redis-server or else valkey-server.
    bin: Option<PathBuf>,
    /// The user that runs it, if not the owner of the directory, or else redis or valkey.
    user: Option<String>,
    /// The port on every node, if not the configuration's. Under tls-replication it is the TLS port.
    #[ocf(unique, range = 1..)]
    port: Option<u16>,
    /// The directory for the pid file and the socket through which the agent talks to the server.
    #[ocf(unique, default = "/run/redis-{instance}")]
    rundir: PathBuf,
    /// The name of that socket.
    #[ocf(default = "redis.sock")]
    socket_name: String,
    /// The ACL user of the agent, and of replication unless the configuration sets masterauth.
    username: Option<String>,
    /// Its password, if not the configuration's requirepass.
    ///
    /// Unless the configuration defines the default user, the server is made to require this one. Without any
    /// password, protected mode turns away replicas and clients on other machines.
    password: Option<Secret>,
    /// The host name of a node on the replication network, with {node} for its name in the cluster.
    #[ocf(default = "{node}")]
    node_host: String,
    /// For how long a script may block the server before that counts as a failure.
    #[ocf(default = "60s")]
    max_blocked: Duration,
}

fn definition() -> Definition<Redis> {
    let seconds = Duration::from_secs;
    Definition::promotable("redis")
        .version(env!("CARGO_PKG_VERSION"))
        .refresh_score_every(seconds(120))
        .monitor(0, seconds(5))
        .timeout("start", seconds(60))
        .timeout("stop", seconds(120))
        .timeout("promote", seconds(60))
        .timeout("demote", seconds(60))
        .timeout("notify", seconds(60))
}

fn main() -> ExitCode {
    definition().run()
}

#[cfg(test)]
mod tests;
