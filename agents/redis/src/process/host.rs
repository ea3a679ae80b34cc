//! The server's program, user and configuration on this host.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ocf_sdk::{Command, Context, Daemon, Error, Result};
use uzers::User;

use crate::config::PROTECTED_MODE_WARNING;
use crate::parameters::Redis;

impl Redis {
    pub fn program(&self, cx: &Context) -> PathBuf {
        if let Some(program) = &self.bin {
            return program.clone();
        }
        let mut usual = ["redis-server", "valkey-server"].into_iter();
        let installed = usual.find(|name| cx.command(name).check().is_ok());
        installed.unwrap_or("redis-server").into()
    }

    /// `None` if the agent cannot become another user.
    pub fn server_user(&self, cx: &Context) -> Result<Option<User>> {
        let user = if let Some(name) = &self.user {
            find_user(name)?
        } else if uzers::get_effective_uid() != 0 {
            return Ok(None);
        } else if let Ok(directory) = self.directory.metadata()
            && directory.uid() != 0
        {
            find_user(&directory.uid().to_string())?
        } else if self.program(cx).ends_with("valkey-server") {
            find_user("valkey").or_else(|_| find_user("redis"))?
        } else {
            find_user("redis")?
        };
        Ok(Some(user))
    }

    pub fn daemon_for(&self, command: Command) -> Daemon<'_> {
        Daemon::new(command, self.rundir.join("server.pid"))
    }

    /// Enough to find the server and to end it.
    pub fn daemon(&self, cx: &Context) -> Daemon<'_> {
        self.daemon_for(cx.command(self.program(cx)))
    }

    pub fn check_installation(&self, cx: &Context) -> Result {
        cx.command(self.program(cx)).check()?;
        self.server_user(cx)?;
        let config = self.read_config()?;
        self.replication_port(&config)?;
        if let Some(dir) = config.path("dir")
            && dir.is_absolute()
            && !is_same_dir(dir, &self.directory)
        {
            return Err(Error::host(format!(
                "config keeps the data in {}, and not in directory",
                dir.display()
            )));
        }
        if config.is_on("cluster-enabled") {
            return Err(Error::host(
                "config sets cluster-enabled, with which the server fails over by itself",
            ));
        }
        if !self.directory.is_dir() && !can_be_created(&self.directory) {
            return Err(Error::host(format!(
                "there is no directory {}",
                self.directory.display()
            )));
        }
        if self.is_protected(&config) {
            cx.warn(PROTECTED_MODE_WARNING);
        }
        Ok(())
    }
}

/// Looks a user up by name, or else by number.
fn find_user(name: &str) -> Result<User> {
    uzers::get_user_by_name(name)
        .or_else(|| uzers::get_user_by_uid(name.parse().ok()?))
        .ok_or_else(|| Error::host(format!("there is no user {name}; see the parameter user")))
}

fn is_same_dir(left: &Path, right: &Path) -> bool {
    if left == right {
        return true;
    }
    match (left.canonicalize(), right.canonicalize()) {
        (Ok(left), Ok(right)) => left == right,
        _ => false,
    }
}

fn can_be_created(dir: &Path) -> bool {
    !dir.exists() && dir.parent().is_some_and(Path::is_dir)
}
