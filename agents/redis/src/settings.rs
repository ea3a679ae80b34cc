//! The file from which the server starts. It keeps passwords off the command line.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ocf_sdk::{Error, Result};

use crate::Redis;
use crate::agent::NOBODY;
use crate::config::{Config, directive};

const USUAL_PORT: u16 = 6379;

/// Where the server logs.
#[derive(Clone, Copy)]
pub enum Log {
    AsConfigured,
    /// To its standard output, whatever `logfile` says.
    ToOutput,
}

fn path_directive(name: &str, path: &Path) -> String {
    directive(name, &[path.as_os_str().as_bytes()])
}

fn port_directive(config: &Config) -> &'static str {
    if config.is_on("tls-replication") {
        "tls-port"
    } else {
        "port"
    }
}

/// Whether the configuration itself says what a client may do that names no user.
fn defines_default_user(config: &Config) -> bool {
    let has_user_line = config.values("user").any(|name| name == b"default");
    has_user_line || config.value("requirepass").is_some() || config.value("aclfile").is_some()
}

impl Redis {
    pub fn replication_port(&self, config: &Config) -> Result<u16> {
        let name = port_directive(config);
        let usual = Some(USUAL_PORT).filter(|_| name == "port");
        let configured = config
            .value(name)
            .map_or(usual, |value| String::from_utf8_lossy(value).parse().ok());
        let port = self.port.or(configured).filter(|port| *port != 0);
        port.ok_or_else(|| {
            Error::host(format!(
                "replicas need a port to connect to: set {name} in config"
            ))
        })
    }

    /// Whether the server turns all other machines away, as it does while its default user has no password.
    pub fn is_protected(&self, config: &Config) -> bool {
        let is_enabled = config.value("protected-mode").is_none() || config.is_on("protected-mode");
        let gets_password = self.password.is_some() && self.username.is_none();
        is_enabled && !gets_password && !defines_default_user(config)
    }

    /// Defaults, then the user's file, and then what the agent relies on.
    pub fn settings(&self, config: &Config, log: Log) -> Result<String> {
        let mut lines = vec![
            // Some builds of the server have it off.
            directive("protected-mode", &["yes"]),
            directive("repl-diskless-sync-delay", &["0"]),
            directive("unixsocketperm", &["700"]),
        ];
        match (&self.config, log) {
            (None, _) => {}
            (Some(file), Log::AsConfigured) => lines.push(path_directive("include", file)),
            // Redis 7.0 opens each logfile as it reads the line, so a later one cannot override it.
            (Some(_), Log::ToOutput) => lines.push(config.text_without("logfile")),
        }
        if let Some(password) = self.secret() {
            if self.username.is_none() && !defines_default_user(config) {
                lines.push(directive("requirepass", &[&password]));
            }
            if config.value("masterauth").is_none() && config.value("primaryauth").is_none() {
                lines.push(directive("masterauth", &[&password]));
                lines.extend(
                    self.username
                        .as_ref()
                        .map(|name| directive("masteruser", &[name])),
                );
            }
        }
        lines.extend([
            path_directive("dir", &self.directory),
            path_directive("unixsocket", &self.socket()),
            directive(
                port_directive(config),
                &[self.replication_port(config)?.to_string()],
            ),
            directive("replicaof", &[NOBODY.0, &NOBODY.1.to_string()]),
            directive("replica-read-only", &["yes"]),
            directive("daemonize", &["no"]),
            directive("supervised", &["no"]),
            directive("pidfile", &[""]),
            // Without a backlog, a primary stops counting its writes.
            directive("repl-backlog-ttl", &["0"]),
        ]);
        Ok(lines.concat())
    }
}
