//! The server's program, user and configuration on this host.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ocf_sdk::{Command, Context, Daemon, Error, Result};
use uzers::User;

use crate::Redis;
use crate::config::Config;

pub const PROTECTED: &str =
    "protected mode turns away replicas and clients on other machines: set a password";

impl Redis {
    pub fn socket(&self) -> PathBuf {
        self.rundir.join(&self.socket_name)
    }

    pub fn host_of(&self, node: &str) -> String {
        self.node_host.replace("{node}", node)
    }

    pub fn configuration(&self) -> Result<Config> {
        self.config
            .as_deref()
            .map_or(Ok(Config::default()), Config::read)
    }

    pub fn program(&self, cx: &Context) -> PathBuf {
        let is_installed = |name: &&str| cx.command(name).check().is_ok();
        let usual = || {
            ["redis-server", "valkey-server"]
                .into_iter()
                .find(is_installed)
                .unwrap_or("redis-server")
                .into()
        };
        self.bin.clone().unwrap_or_else(usual)
    }

    /// `None` if the agent cannot become another user.
    pub fn account(&self, cx: &Context) -> Result<Option<User>> {
        let named = |name: &str| {
            let user = uzers::get_user_by_name(name)
                .or_else(|| uzers::get_user_by_uid(name.parse().ok()?));
            user.map(Some).ok_or_else(|| {
                Error::host(format!("there is no user {name}; see the parameter user"))
            })
        };
        let owner = self
            .directory
            .metadata()
            .ok()
            .filter(|facts| facts.uid() != 0);
        match (&self.user, owner) {
            (Some(name), _) => named(name),
            _ if uzers::get_effective_uid() != 0 => Ok(None),
            (None, Some(facts)) => named(&facts.uid().to_string()),
            _ if self.program(cx).ends_with("valkey-server") => {
                named("valkey").or_else(|_| named("redis"))
            }
            _ => named("redis"),
        }
    }

    pub fn supervised(&self, command: Command) -> Daemon<'_> {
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
                || dir
                    .canonicalize()
                    .ok()
                    .is_some_and(|it| Some(it) == self.directory.canonicalize().ok())
        };
        if let Some(other) = config
            .path("dir")
            .filter(|dir| dir.is_absolute() && !is_same(dir))
        {
            return Err(Error::host(format!(
                "config keeps the data in {}, and not in directory",
                other.display()
            )));
        } else if config.is_on("cluster-enabled") {
            return Err(Error::host(
                "config sets cluster-enabled, with which the server fails over by itself",
            ));
        } else if !self.directory.is_dir()
            && (self.directory.exists() || !self.directory.parent().is_some_and(Path::is_dir))
        {
            return Err(Error::host(format!(
                "there is no directory {}",
                self.directory.display()
            )));
        }
        if self.is_protected(&config) {
            cx.warn(PROTECTED);
        }
        Ok(())
    }
}
