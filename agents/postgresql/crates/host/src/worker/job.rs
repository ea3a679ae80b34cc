//! What the repair worker is told, and the programs that it runs.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::model::RepairKind;
use serde::{Deserialize, Serialize};

use super::outcome::{ProgramOutput, RepairResult, report_progress};

/// All that the repair worker needs. It is passed as one argument.
#[derive(Serialize, Deserialize)]
pub struct RepairJob {
    pub kind: RepairKind,
    pub user: String,
    pub bindir: PathBuf,
    #[serde(rename = "data")]
    pub data_dir: PathBuf,
    #[serde(rename = "keep")]
    pub keep_dir: PathBuf,
    pub conninfo: String,
    pub clone_command: Option<String>,
    /// The source's.
    pub system: u64,
    pub timeline: u32,
    pub sources_wal_dir: Option<PathBuf>,
    pub server_options: Vec<String>,
    /// Where the server collects its log, if in the data directory and relative to that.
    pub log_dir: Option<PathBuf>,
    /// What the configuration reads from the data directory, relative to that.
    pub own_files: Vec<PathBuf>,
}

impl RepairJob {
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.bindir.join(name));
        // Without HOME, libpq looks for .pgpass in the home of the user that it runs as.
        command
            .env("LC_ALL", "C")
            .env_remove("LANGUAGE")
            .env_remove("HOME")
            .stdin(Stdio::null());
        command
    }

    /// The rows that the source gives. `more` is added to the connection string.
    pub fn ask_source(&self, more: &str, statement: &str) -> RepairResult<Vec<String>> {
        let target = format!("{} {more}", self.conninfo);
        let output = self
            .program("psql")
            .args(["-XAtw0", "--dbname", &target, "-c", statement])
            .output()?;
        let ending = ProgramOutput {
            success: output.status.success(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        };
        ending.checked()?;
        Ok(String::from_utf8_lossy(&output.stdout)
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    /// Runs a program, and passes on its lines of progress.
    pub fn run(&self, command: &mut Command) -> RepairResult<ProgramOutput> {
        let name = command.get_program().display().to_string();
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .explain(format_args!("cannot run {name}"))?;
        let mut stderr = String::new();
        let pipe = child.stderr.take().expect("standard error is piped");
        for line in BufReader::new(pipe).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match line
                .split_once("%)")
                .filter(|(amounts, _)| amounts.contains(" kB ("))
            {
                Some((amounts, _)) => report_progress(&format!("{}%)", amounts.trim())),
                None => stderr.extend([&line, "\n"]),
            }
        }
        Ok(ProgramOutput {
            success: child.wait()?.success(),
            stderr,
        })
    }

    /// A place in keep_dir that does not exist yet.
    pub fn new_keep_path(&self, what: &str) -> Result<PathBuf> {
        Ok(self.keep_dir.join(format!(
            "{what}-{}",
            SystemTime::UNIX_EPOCH.elapsed()?.as_millis()
        )))
    }
}
