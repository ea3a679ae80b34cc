//! The agent's parameters. The other modules add their methods to this struct.

use std::path::PathBuf;
use std::time::Duration;

use ocf_sdk::{Error, Parameters, Result, Secret};

const MAX_SOCKET_PATH_BYTES: usize = 107;

/// A Redis or Valkey server with replication and automatic failover.
///
/// Configure it as a promotable clone with notify=true. It supports Redis from 7.0, and Valkey.
#[derive(Parameters)]
pub struct Redis {
    /// The directory of the data. It is created if its parent exists.
    #[ocf(unique)]
    pub directory: PathBuf,
    /// The server's configuration file.
    ///
    /// Without one the server has its defaults, and listens on every address.
    pub config: Option<PathBuf>,
    /// The server's program, if not redis-server or else valkey-server.
    pub bin: Option<PathBuf>,
    /// The user that runs it, if not the owner of the directory, or else redis or valkey.
    pub user: Option<String>,
    /// The port on every node, if not the configuration's. Under tls-replication it is the TLS
    /// port.
    #[ocf(unique, range = 1..)]
    pub port: Option<u16>,
    /// The directory for the pid file and the socket through which the agent talks to the server.
    #[ocf(unique, default = "/run/redis-{instance}")]
    pub rundir: PathBuf,
    /// The name of that socket.
    #[ocf(default = "redis.sock")]
    pub socket_name: String,
    /// The ACL user of the agent, and of replication unless the configuration sets masterauth.
    pub username: Option<String>,
    /// Its password, if not the configuration's requirepass.
    ///
    /// Unless the configuration defines the default user, the server is made to require this one.
    /// Without any password, protected mode turns away replicas and clients on other machines.
    pub password: Option<Secret>,
    /// The host name of a node on the replication network, with {node} for its name in the cluster.
    #[ocf(default = "{node}")]
    pub node_host: String,
    /// For how long a script may block the server before that counts as a failure.
    #[ocf(default = "60s")]
    pub max_blocked: Duration,
}

impl Redis {
    pub fn socket(&self) -> PathBuf {
        self.rundir.join(&self.socket_name)
    }

    pub fn replication_host(&self, node: &str) -> String {
        self.node_host.replace("{node}", node)
    }

    pub fn check_parameters(&self) -> Result {
        if !self.node_host.contains("{node}") {
            return Err(Error::everywhere(
                "node_host must contain {node}, as in {node}.example.org",
            ));
        }
        if self.username.is_some() && self.password.is_none() {
            return Err(Error::everywhere("username needs password"));
        }
        if self.socket_name.contains('/') {
            return Err(Error::everywhere(
                "socket_name is a name in rundir, not a path",
            ));
        }
        if self.socket().as_os_str().len() > MAX_SOCKET_PATH_BYTES {
            return Err(Error::everywhere("rundir is too long to hold a socket"));
        }
        Ok(())
    }
}
