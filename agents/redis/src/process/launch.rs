//! Starting the server: its directories, its settings and its log.

use std::fs::{self, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::Path;
use std::time::{Duration, Instant};

use ocf_sdk::{Context, Error, Reach, Result};
use uzers::User;

use super::selinux;
use crate::config::{Config, LogTarget};
use crate::data::volume;
use crate::files;
use crate::parameters::Redis;
use crate::server::{ServerError, password};

const OUTPUT_FILE: &str = "server.log";
const SETTINGS_FILE: &str = "ocfkit.conf";
/// How long a start waits for the data to be loaded. A failover cannot begin meanwhile.
const LOADING_WAIT: Duration = Duration::from_secs(5);
/// For a log in rundir, which is in memory and shared with the whole system.
const MAX_RUNDIR_LOG_BYTES: u64 = 1 << 20;

fn create_dir(dir: &Path, mode: u32, owner: Option<&User>) -> Result {
    let made = fs::DirBuilder::new().mode(mode).create(dir);
    let owned =
        made.and_then(|()| lchown(dir, owner.map(User::uid), owner.map(User::primary_group_id)));
    owned.map_err(|error| Error::host(format!("cannot create {}: {error}", dir.display())))
}

/// Whether the server's last message blames the volume of its `logfile`, and not a mistake in the
/// configuration.
fn blames_log_volume(error: &Error) -> bool {
    let text = error.to_string();
    let causes = [
        "No space left on device",
        "Read-only file system",
        "Disk quota exceeded",
        "Quota exceeded",
    ];
    text.contains("open the log file") && causes.iter().any(|cause| text.contains(cause))
}

impl Redis {
    pub fn launch(&self, cx: &Context) -> Result {
        let config = self.read_config()?;
        let owner = self.server_user(cx)?;
        if !self.directory.is_dir() {
            create_dir(&self.directory, 0o750, owner.as_ref())?;
            selinux::label_data_dir(cx, &self.directory);
        }
        if !self.rundir.is_dir() {
            create_dir(&self.rundir, 0o755, owner.as_ref())?;
            selinux::label_rundir(cx, &self.rundir);
        }
        self.carry_snapshot_into_aof(cx, &config)?;
        password::keep(cx, self.configured_password().as_deref())?;

        let mut started = self.spawn(cx, &config, owner.as_ref(), LogTarget::AsConfigured);
        if started.as_ref().is_err_and(blames_log_volume) {
            cx.warn(format_args!(
                "the volume of logfile cannot be written to, so the server logs to {OUTPUT_FILE}"
            ));
            started = self.spawn(cx, &config, owner.as_ref(), LogTarget::ToOutput);
        }
        started.map_err(|error| explain_failure(error, &config))?;
        self.seal_settings()
    }

    /// Empties a log in rundir that has grown large.
    pub fn trim_rundir_log(&self) -> Result {
        let path = self.rundir.join(OUTPUT_FILE);
        let Ok(log) = files::careful_options().write(true).open(path) else {
            return Ok(());
        };
        let metadata = log.metadata()?;
        if self.rundir != self.directory
            && metadata.len() > MAX_RUNDIR_LOG_BYTES
            && metadata.nlink() == 1
        {
            log.set_len(0)?;
        }
        Ok(())
    }

    pub fn remove_run_files(&self, cx: &Context) {
        password::forget(cx);
        for path in [self.rundir.join(SETTINGS_FILE), self.socket()] {
            let _ = fs::remove_file(path);
        }
    }

    fn spawn(&self, cx: &Context, config: &Config, owner: Option<&User>, log: LogTarget) -> Result {
        let settings = self.rundir.join(SETTINGS_FILE);
        let text = self.render_settings(config, log)?;
        files::replace(&settings, text.as_bytes(), 0o600, owner)?;
        let user = owner.map(|user| user.uid().to_string());
        let command = cx
            .command(self.program(cx))
            .arg(settings)
            .user(user.as_deref());
        // The server's user may own the configuration, so root must not open the logfile that is
        // named there.
        let output_dir = if volume::find_fault(&self.directory).is_some() {
            &self.rundir
        } else {
            &self.directory
        };
        let started_at = Instant::now();
        let is_up = || match self.info(cx) {
            Ok(info) if info.is_loading() && started_at.elapsed() < LOADING_WAIT => {
                Err(Error::attempt("it is loading its data"))
            }
            Ok(_) | Err(ServerError::Denied(_)) => Ok(()),
            Err(error) => Err(error.into()),
        };
        self.daemon_for(command)
            .log(output_dir.join(OUTPUT_FILE))
            .ready_when(is_up)
            .start()
    }

    /// Makes CONFIG REWRITE fail. It would answer OK, and write into a file that the next start
    /// replaces.
    fn seal_settings(&self) -> Result {
        let settings = files::open(&self.rundir.join(SETTINGS_FILE))?;
        if settings.metadata()?.nlink() == 1 {
            settings.set_permissions(Permissions::from_mode(0o000))?;
        }
        Ok(())
    }
}

/// The server's last message may quote a user's password, or be in a log of its own.
fn explain_failure(error: Error, config: &Config) -> Error {
    let text = error.to_string();
    if text.contains("user declaration") || text.contains(">>>") {
        return Error::attempt(format!(
            "the server refuses its configuration; see {OUTPUT_FILE} in its directory"
        ));
    }
    if error.reach() == Reach::Attempt
        && let Some(log) = config.path("logfile")
    {
        return Error::attempt(format!("{text}; see {}", log.display()));
    }
    error
}
