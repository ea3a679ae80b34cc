//! The process that archives files of the spool, as the server's user and with the server's own
//! command.
//!
//! It prints one line for each file that it could not archive.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::config::fill_placeholders;
use ocfkit_pg_core::model::{Segment, WalFile};
use serde::{Deserialize, Serialize};
use uzers::os::unix::UserExt;

use crate::gather::wal::SegmentFile;
use crate::paths::{SPOOL_DIR, STATUS_DIR};

/// Where restore_command puts a file, to show that the archive has it.
const SAMPLE: &str = "pg_wal/RECOVERYXLOG.ocfkit";

#[derive(Serialize, Deserialize)]
pub struct PushJob {
    pub user: String,
    #[serde(rename = "data")]
    pub data_dir: PathBuf,
    pub archive_command: String,
    pub restore_command: Option<String>,
    pub files: Vec<WalFile>,
}

impl PushJob {
    /// Takes a file out of the spool once the archive has it.
    pub fn archive_and_remove(&self, file: &WalFile) -> Result {
        let path = Path::new(SPOOL_DIR).join(&file.0);
        let size = path.metadata()?.len();
        // Should the server have recycled the file after all, its content is of another name.
        let is_recycled = Segment::parse(&file.0, size).is_some_and(|segment| {
            let path = path.clone();
            !SegmentFile { segment, path }.is_written()
        });
        if !is_recycled && !self.is_archived(file, size) {
            self.archive(file, &path)?;
        }
        Ok(fs::remove_file(path)?)
    }

    /// An archive_command may refuse a file that it has. One that was cut short may have left a
    /// part of it.
    fn is_archived(&self, file: &WalFile, size: u64) -> bool {
        let Some(command) = &self.restore_command else {
            return false;
        };
        let _ = fs::remove_file(SAMPLE);
        let is_delivered = self
            .run(command, file, Path::new(SAMPLE))
            .is_ok_and(|status| status.success());
        let is_whole =
            fs::metadata(SAMPLE).is_ok_and(|sample| sample.len() == size || file.is_history());
        let _ = fs::remove_file(SAMPLE);
        is_delivered && is_whole
    }

    fn archive(&self, file: &WalFile, path: &Path) -> Result {
        // Tools that archive ahead look for markers beside the file.
        let markers = Path::new(SPOOL_DIR).join(STATUS_DIR);
        let marker = markers.join(format!("{}.ready", file.0));
        let _ = fs::create_dir(&markers);
        fs::write(&marker, "")?;
        let status = self.run(&self.archive_command, file, path);
        let _ = fs::remove_file(marker);
        match status? {
            status if status.success() => Ok(()),
            // What it printed may hold a credential, and this line is shown in the cluster's
            // status.
            status => Err(Error::attempt(format!(
                "archive_command failed for {} ({status})",
                file.0
            ))),
        }
    }

    fn run(&self, command: &str, file: &WalFile, path: &Path) -> Result<ExitStatus> {
        let home = uzers::get_user_by_name(&self.user).map(|user| user.home_dir().to_owned());
        let mut shell = Command::new("/bin/sh");
        shell.args([
            "-c",
            &fill_placeholders(command, &file.0, &path.to_string_lossy()),
        ]);
        shell
            .envs([("USER", &self.user), ("LOGNAME", &self.user)])
            .envs(home.map(|home| ("HOME", home)));
        Ok(shell
            .env("PGDATA", &self.data_dir)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()?)
    }
}
