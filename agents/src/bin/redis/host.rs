//! The server's program, user and files on this host.

use std::collections::BTreeSet;
use std::fs;
use std::net::ToSocketAddrs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, lchown};
use std::path::{Path, PathBuf};

use ocf_sdk::{Command, Context, Daemon, Error, Reach, Result};
use uzers::User;

use crate::Redis;
use crate::agent::NOBODY;
use crate::config::{Config, directive};
use crate::files;

const USUAL_PORT: u16 = 6379;
const OUTPUT: &str = "server.log";
const SETTINGS: &str = "ocfkit.conf";

fn provide_dir(dir: &Path, mode: u32, owner: Option<&User>) -> Result {
    if dir.is_dir() {
        return Ok(());
    }
    let made = fs::DirBuilder::new().mode(mode).create(dir);
    let owned = made.and_then(|()| lchown(dir, owner.map(User::uid), owner.map(User::primary_group_id)));
    owned.map_err(|error| Error::host(format!("cannot create {}: {error}", dir.display())))
}

impl Redis {
    pub fn socket(&self) -> PathBuf {
        self.rundir.join(&self.socket_name)
    }

    pub fn host_of(&self, node: &str) -> String {
        self.node_host.replace("{node}", node)
    }

    pub fn configuration(&self) -> Result<Config> {
        self.config.as_deref().map_or(Ok(Config::default()), Config::read)
    }

    /// If the configuration cannot be read, the server's refusal says that a password is missing.
    pub fn secret(&self) -> Option<Vec<u8>> {
        let configured = || self.configuration().ok()?.value("requirepass").map(Vec::from);
        self.password.as_ref().map(|password| password.expose().into()).or_else(configured)
    }

    fn port_directive(config: &Config) -> &'static str {
        if config.is_on("tls-replication") { "tls-port" } else { "port" }
    }

    pub fn replication_port(&self, config: &Config) -> Result<u16> {
        let name = Self::port_directive(config);
        let usual = Some(USUAL_PORT).filter(|_| name == "port");
        let configured = config.value(name).map_or(usual, |value| String::from_utf8_lossy(value).parse().ok());
        let port = self.port.or(configured).filter(|port| *port != 0);
        port.ok_or_else(|| Error::host(format!("replicas need a port to connect to: set {name} in config")))
    }

    fn program(&self, cx: &Context) -> PathBuf {
        let is_installed = |name: &&str| cx.command(name).check().is_ok();
        let usual =
            || ["redis-server", "valkey-server"].into_iter().find(is_installed).unwrap_or("redis-server").into();
        self.bin.clone().unwrap_or_else(usual)
    }

    /// `None` if the agent cannot become another user.
    fn account(&self, cx: &Context) -> Result<Option<User>> {
        let named = |name: &str| {
            let user = uzers::get_user_by_name(name).or_else(|| uzers::get_user_by_uid(name.parse().ok()?));
            user.map(Some).ok_or_else(|| Error::host(format!("there is no user {name}; see the parameter user")))
        };
        let owner = self.directory.metadata().ok().filter(|facts| facts.uid() != 0);
        match (&self.user, owner) {
            (Some(name), _) => named(name),
            _ if uzers::get_effective_uid() != 0 => Ok(None),
            (None, Some(facts)) => named(&facts.uid().to_string()),
            _ if self.program(cx).ends_with("valkey-server") => named("valkey").or_else(|_| named("redis")),
            _ => named("redis"),
        }
    }

    fn supervised(&self, command: Command) -> Daemon<'_> {
        Daemon::new(command, self.rundir.join("server.pid"))
    }

    /// Enough to find the server and to end it.
    pub fn daemon(&self, cx: &Context) -> Daemon<'_> {
        self.supervised(cx.command(self.bin.as_deref().unwrap_or("the server".as_ref())))
    }

    pub fn check(&self, cx: &Context) -> Result {
        cx.command(self.program(cx)).check()?;
        self.account(cx)?;
        let config = self.configuration()?;
        self.replication_port(&config)?;
        let is_same = |dir: &Path| {
            dir == self.directory
                || dir.canonicalize().ok().is_some_and(|it| Some(it) == self.directory.canonicalize().ok())
        };
        if let Some(other) = config.path("dir").filter(|dir| dir.is_absolute() && !is_same(dir)) {
            return Err(Error::host(format!("config keeps the data in {}, and not in directory", other.display())));
        } else if config.is_on("cluster-enabled") {
            return Err(Error::host("config sets cluster-enabled, with which the server fails over by itself"));
        } else if !self.directory.is_dir()
            && (self.directory.exists() || !self.directory.parent().is_some_and(Path::is_dir))
        {
            return Err(Error::host(format!("there is no directory {}", self.directory.display())));
        }
        if self.config.is_none() && self.password.is_none() {
            cx.warn("whoever reaches this node can read and change the data: set password, or config");
        }
        Ok(())
    }

    /// Writes the server's settings, and returns what starts it.
    pub fn prepare(&self, cx: &Context) -> Result<Daemon<'_>> {
        let (config, owner) = (self.configuration()?, self.account(cx)?);
        provide_dir(&self.directory, 0o750, owner.as_ref())?;
        provide_dir(&self.rundir, 0o755, owner.as_ref())?;
        self.carry_snapshot_into_journal(cx, &config)?;
        let settings = self.rundir.join(SETTINGS);
        files::replace(&settings, self.settings(cx, &config)?.as_bytes(), 0o600, owner.as_ref())?;
        let user = owner.map(|user| user.uid().to_string());
        let command = cx.command(self.program(cx)).arg(settings).user(user.as_deref());
        // The server's user may own the configuration, so root must not open the logfile that is named there.
        Ok(self.supervised(command).log(self.directory.join(OUTPUT)))
    }

    /// The server's last words may quote a user's password, or be in a log of its own.
    pub fn explain_failed_start(&self, error: Error) -> Error {
        let text = error.to_string();
        match self.configuration().unwrap_or_default().path("logfile") {
            _ if text.contains("user declaration") || text.contains(">>>") => {
                Error::attempt(format!("the server refuses its configuration; see {OUTPUT} in its directory"))
            }
            Some(log) if error.reach() == Reach::Attempt => Error::attempt(format!("{text}; see {}", log.display())),
            _ => error,
        }
    }

    pub fn tidy(&self) {
        for path in [self.rundir.join(SETTINGS), self.socket()] {
            let _ = fs::remove_file(path);
        }
    }

    /// Defaults, then the user's file, and then what the agent relies on. A file keeps passwords off the command line.
    fn settings(&self, cx: &Context, config: &Config) -> Result<String> {
        let path = |name: &str, path: &Path| directive(name, &[path.as_os_str().as_bytes()]);
        let mut lines = vec![directive("repl-diskless-sync-delay", &["0"]), directive("unixsocketperm", &["700"])];
        match &self.config {
            Some(file) => lines.push(path("include", file)),
            None => lines.extend([directive("bind", &self.addresses(cx)), directive("protected-mode", &["no"])]),
        }
        let has = |names: &[&str]| names.iter().any(|name| config.value(name).is_some());
        if let Some(password) = self.secret() {
            if self.username.is_none() && !has(&["requirepass", "user", "aclfile"]) {
                lines.push(directive("requirepass", &[&password]));
            }
            if !has(&["masterauth", "primaryauth"]) {
                lines.push(directive("masterauth", &[&password]));
                lines.extend(self.username.as_ref().map(|name| directive("masteruser", &[name])));
            }
        }
        lines.extend([
            path("dir", &self.directory),
            path("unixsocket", &self.socket()),
            directive(Self::port_directive(config), &[self.replication_port(config)?.to_string()]),
            directive("replicaof", &[NOBODY.0, &NOBODY.1.to_string()]),
            // Without a backlog, a primary stops counting its writes.
            "daemonize no\nsupervised no\npidfile \"\"\nreplica-read-only yes\nrepl-backlog-ttl 0\n".into(),
        ]);
        Ok(lines.concat())
    }

    /// With a dash, an address that this node lacks is no error.
    fn addresses(&self, cx: &Context) -> Vec<String> {
        let own = (self.host_of(cx.node()), 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip().to_string());
        let all = BTreeSet::from_iter(own.chain(["127.0.0.1".into(), "::1".into()]));
        all.into_iter().map(|address| format!("-{address}")).collect()
    }
}
