//! Where things are on this node.

use std::path::{Path, PathBuf};

use ocf_sdk::{Command, Context, Daemon, Error, Result};

use crate::Postgres;
use crate::account::Account;

pub const OLDEST_VERSION: u32 = 14;

/// The real node, for the length of one call.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub parameters: &'a Postgres,
    pub cx: &'a Context,
}

impl Postgres {
    pub fn data(&self) -> &Path {
        self.datadir.as_deref().unwrap_or(&self.pgdata)
    }

    pub fn keep_dir(&self) -> PathBuf {
        self.keep_dir
            .clone()
            .unwrap_or_else(|| self.data().with_added_extension("kept"))
    }
}

impl<'a> Site<'a> {
    pub fn new(parameters: &'a Postgres, cx: &'a Context) -> Self {
        Self { parameters, cx }
    }

    pub fn data(self) -> &'a Path {
        self.parameters.data()
    }

    pub fn owner(self) -> Result<Account> {
        let name = &self.parameters.system_user;
        Account::named(name)
    }

    /// Does work with the rights of the server's user, who controls the files and could have put links there.
    pub fn as_owner<T: Send>(self, work: impl FnOnce() -> T + Send) -> Result<T> {
        let owner = self.owner()?;
        let work = || {
            owner.assume();
            work()
        };
        Ok(std::thread::scope(|scope| scope.spawn(work).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    pub fn version(self) -> Option<u32> {
        std::fs::read_to_string(self.data().join("PG_VERSION"))
            .ok()?
            .trim()
            .split('.')
            .next()?
            .parse()
            .ok()
    }

    pub fn bindir(self) -> PathBuf {
        let given = &self.parameters.bindir;
        // With no data yet the newest will do, since it can copy from an older server.
        let versions = self
            .version()
            .map_or(OLDEST_VERSION..=OLDEST_VERSION + 30, |version| {
                version..=version
            });
        let guesses = versions.rev().flat_map(|version| {
            [
                format!("/usr/lib/postgresql/{version}/bin"),
                format!("/usr/pgsql-{version}/bin"),
            ]
        });
        let guesses = guesses
            .filter(|_| given == Path::new("/usr/bin"))
            .map(PathBuf::from);
        [given.clone()]
            .into_iter()
            .chain(guesses)
            .find(|dir| dir.join("pg_ctl").exists())
            .unwrap_or(given.clone())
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
        self.parameters
            .logfile
            .clone()
            .unwrap_or_else(|| match usual.is_dir() {
                true => usual.join(format!("postgresql-{}.log", self.cx.instance())),
                false => self.parameters.keep_dir().join("server.log"),
            })
    }

    /// A file that a reboot removes.
    pub fn note(self, name: &str) -> Result<PathBuf> {
        Ok(self.cx.state_dir()?.join(name))
    }

    /// The process that archives the spool. Only starting it needs the `job`.
    pub fn pusher(self, job: &str) -> Result<Daemon<'a>> {
        let command = self
            .cx
            .command(std::env::current_exe()?)
            .args([crate::worker::push::FLAG, job]);
        let log = self.note(crate::gather::archive::PUSH_LOG)?;
        Ok(Daemon::new(command, self.note("push.pid")?)
            .log(log)
            .ready_when(|| Ok(())))
    }

    /// The process that does a rewind or a copy. Only starting it needs the `job`.
    pub fn worker(self, job: &str) -> Result<Daemon<'a>> {
        let command = self
            .cx
            .command(std::env::current_exe()?)
            .args([crate::worker::FLAG, job]);
        Ok(Daemon::new(command, self.note("repair.pid")?)
            .log(self.note("repair")?)
            .ready_when(|| Ok(())))
    }
}
