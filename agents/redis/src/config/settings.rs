//! The file from which the server starts. It keeps passwords off the command line.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ocf_sdk::{Error, Result};

use super::file::Config;
use super::syntax::format_directive;
use crate::parameters::Redis;

/// No server listens at this address, so a replica of it keeps its data, takes no writes and
/// receives nothing.
pub const NOBODY_HOST: &str = "127.0.0.1";
pub const NOBODY_PORT: u16 = 0;
pub const PROTECTED_MODE_WARNING: &str =
    "protected mode turns away replicas and clients on other machines: set a password";
const DEFAULT_PORT: u16 = 6379;

/// Where the server logs.
#[derive(Clone, Copy)]
pub enum LogTarget {
    AsConfigured,
    /// To its standard output, whatever `logfile` says.
    ToOutput,
}

fn path_directive(name: &str, path: &Path) -> String {
    format_directive(name, &[path.as_os_str().as_bytes()])
}

fn port_setting(config: &Config) -> &'static str {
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
    pub fn read_config(&self) -> Result<Config> {
        match &self.config {
            Some(path) => Config::read(path),
            None => Ok(Config::default()),
        }
    }

    /// The parameter, or else `requirepass`. If the file cannot be read, the server's refusal shows
    /// that there is none.
    pub fn configured_password(&self) -> Option<Vec<u8>> {
        if let Some(password) = &self.password {
            return Some(password.expose().into());
        }
        let config = self.read_config().ok()?;
        config.value("requirepass").map(Vec::from)
    }

    pub fn replication_port(&self, config: &Config) -> Result<u16> {
        let name = port_setting(config);
        let configured = match config.value(name) {
            Some(value) => String::from_utf8_lossy(value).parse().ok(),
            None if name == "port" => Some(DEFAULT_PORT),
            None => None,
        };
        let port = self.port.or(configured).filter(|port| *port != 0);
        port.ok_or_else(|| {
            Error::host(format!(
                "replicas need a port to connect to: set {name} in config"
            ))
        })
    }

    /// Whether the server turns all other machines away, as it does while its default user has no
    /// password.
    pub fn is_protected(&self, config: &Config) -> bool {
        let is_enabled = config.value("protected-mode").is_none() || config.is_on("protected-mode");
        let gets_password = self.password.is_some() && self.username.is_none();
        is_enabled && !gets_password && !defines_default_user(config)
    }

    /// Defaults, then the user's file, and then what the agent relies on.
    pub fn render_settings(&self, config: &Config, log: LogTarget) -> Result<String> {
        let mut lines = vec![
            // Some builds of the server have it off.
            format_directive("protected-mode", &["yes"]),
            format_directive("repl-diskless-sync-delay", &["0"]),
            format_directive("unixsocketperm", &["700"]),
        ];
        match (&self.config, log) {
            (None, _) => {}
            (Some(file), LogTarget::AsConfigured) => lines.push(path_directive("include", file)),
            // Redis 7.0 opens each logfile as it reads the line, so a later one cannot override it.
            (Some(_), LogTarget::ToOutput) => lines.push(config.text_without("logfile")),
        }
        if let Some(password) = self.configured_password() {
            lines.extend(self.password_directives(config, &password));
        }
        lines.extend([
            path_directive("dir", &self.directory),
            path_directive("unixsocket", &self.socket()),
            format_directive(
                port_setting(config),
                &[self.replication_port(config)?.to_string()],
            ),
            format_directive("replicaof", &[NOBODY_HOST, &NOBODY_PORT.to_string()]),
            format_directive("replica-read-only", &["yes"]),
            format_directive("daemonize", &["no"]),
            format_directive("supervised", &["no"]),
            format_directive("pidfile", &[""]),
            // Without a backlog, a primary stops counting its writes.
            format_directive("repl-backlog-ttl", &["0"]),
        ]);
        Ok(lines.concat())
    }

    /// Has the server require the password and replicate with it, where the configuration does not
    /// say otherwise.
    fn password_directives(&self, config: &Config, password: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        if self.username.is_none() && !defines_default_user(config) {
            lines.push(format_directive("requirepass", &[password]));
        }
        if config.value("masterauth").is_none() && config.value("primaryauth").is_none() {
            lines.push(format_directive("masterauth", &[password]));
            if let Some(username) = &self.username {
                lines.push(format_directive("masteruser", &[username]));
            }
        }
        lines
    }
}
