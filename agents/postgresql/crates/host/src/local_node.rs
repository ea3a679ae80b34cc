//! Where things are on this node.

use std::fs;
use std::path::{Path, PathBuf};

use ocf_sdk::{Command, Context, Daemon, Error, Result};

use crate::account::Account;
use crate::parameters::Postgres;
use crate::paths::{PUSH_LOG, REPAIR_LOG};

pub const OLDEST_VERSION: u32 = 14;

/// The first argument of this program as the repair worker, and as the process that archives the
/// spool.
pub const REPAIR_FLAG: &str = "--repair";
pub const PUSH_FLAG: &str = "--push";

/// The real node, for the length of one call.
#[derive(Clone, Copy)]
pub struct LocalNode<'a> {
    pub parameters: &'a Postgres,
    pub cx: &'a Context,
}

impl<'a> LocalNode<'a> {
    pub fn new(parameters: &'a Postgres, cx: &'a Context) -> Self {
        Self { parameters, cx }
    }

    /// The same node under another context, usually one with an earlier deadline.
    pub fn with_context(self, cx: &'a Context) -> Self {
        Self { cx, ..self }
    }

    pub fn data_dir(self) -> &'a Path {
        self.parameters.data_dir()
    }

    pub fn owner(self) -> Result<Account> {
        let name = &self.parameters.system_user;
        Account::look_up(name)
    }

    /// Does work with the rights of the server's user, who controls the files and could have put
    /// links there.
    pub fn as_owner<T: Send>(self, work: impl FnOnce() -> T + Send) -> Result<T> {
        let owner = self.owner()?;
        let work = || {
            owner.impersonate();
            work()
        };
        Ok(std::thread::scope(|scope| scope.spawn(work).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    pub fn version(self) -> Option<u32> {
        let text = fs::read_to_string(self.data_dir().join("PG_VERSION")).ok()?;
        let major = text.trim().split('.').next()?;
        major.parse().ok()
    }

    pub fn bindir(self) -> PathBuf {
        let given = &self.parameters.bindir;
        let has_pg_ctl = |dir: &Path| dir.join("pg_ctl").exists();
        if given != Path::new("/usr/bin") || has_pg_ctl(given) {
            return given.clone();
        }
        // With no data yet the newest will do, since it can copy from an older server.
        let versions = match self.version() {
            Some(version) => version..=version,
            None => OLDEST_VERSION..=OLDEST_VERSION + 30,
        };
        let mut usual_places = versions.rev().flat_map(|version| {
            [
                PathBuf::from(format!("/usr/lib/postgresql/{version}/bin")),
                PathBuf::from(format!("/usr/pgsql-{version}/bin")),
            ]
        });
        usual_places
            .find(|dir| has_pg_ctl(dir))
            .unwrap_or_else(|| given.clone())
    }

    /// One of PostgreSQL's programs, run as the server's user.
    pub fn program(self, name: &str) -> Command {
        self.cx
            .command(self.bindir().join(name))
            .user(&*self.parameters.system_user)
    }

    pub fn start_options(self) -> Result<Vec<String>> {
        shlex::split(self.parameters.start_opts.as_deref().unwrap_or_default())
            .ok_or_else(|| Error::everywhere("start_opts has unbalanced quotes"))
    }

    pub fn log_file(self) -> PathBuf {
        let usual = Path::new("/var/log/postgresql");
        if let Some(given) = &self.parameters.logfile {
            given.clone()
        } else if usual.is_dir() {
            usual.join(format!("postgresql-{}.log", self.cx.instance()))
        } else {
            self.parameters.keep_dir().join("server.log")
        }
    }

    /// A file that a reboot removes.
    pub fn state_file(self, name: &str) -> Result<PathBuf> {
        Ok(self.cx.state_dir()?.join(name))
    }

    /// The process that archives the spool. Only starting it needs the `job`.
    pub fn push_process(self, job: &str) -> Result<Daemon<'a>> {
        let command = self
            .cx
            .command(std::env::current_exe()?)
            .args([PUSH_FLAG, job]);
        let log = self.state_file(PUSH_LOG)?;
        Ok(Daemon::new(command, self.state_file("push.pid")?)
            .log(log)
            .ready_when(|| Ok(())))
    }

    /// The process that does a rewind or a copy. Only starting it needs the `job`.
    pub fn repair_process(self, job: &str) -> Result<Daemon<'a>> {
        let command = self
            .cx
            .command(std::env::current_exe()?)
            .args([REPAIR_FLAG, job]);
        Ok(Daemon::new(command, self.state_file("repair.pid")?)
            .log(self.state_file(REPAIR_LOG)?)
            .ready_when(|| Ok(())))
    }
}
