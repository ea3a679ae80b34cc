//! The process that rewinds, copies or recovers a data directory. It outlives the action that began it, runs as the server's
//! user, and tells its state on standard output.
//!
//! It deletes only its own partial copies. Data is moved or copied aside.

mod clone_command;
mod copy;
mod own_files;
pub mod push;
mod rewind;
pub mod volumes;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::SystemTime;

use ocf_sdk::{Error, Explain, Result};
use serde::{Deserialize, Serialize};
pub use volumes::LOST_AND_FOUND;

use crate::act::files;
use crate::decide::repair::trouble;
use crate::gather::archive::SPOOL;
use crate::gather::{log, notes};
use crate::model::{Repair, RepairKind, Trouble};

pub const FLAG: &str = "--repair";
/// It exists while the data directory is being rewritten, and lies outside it, where pg_rewind cannot remove it.
pub const UNFINISHED: &str = "unfinished";
/// Where in keep_dir the spool waits meanwhile.
const PARKED_SPOOL: &str = "spool";

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub kind: RepairKind,
    pub user: String,
    pub bindir: PathBuf,
    pub data: PathBuf,
    pub keep: PathBuf,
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

#[derive(Serialize, Deserialize)]
pub struct News {
    pub state: Repair,
}

pub struct Failure(Trouble, String);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(Trouble::Unclear, error.into().to_string())
    }
}

type Outcome<T = ()> = std::result::Result<T, Failure>;

/// What a program that has ended wrote to standard error.
struct Ran {
    success: bool,
    said: String,
}

impl Ran {
    fn checked(self) -> Outcome<String> {
        if self.success {
            return Ok(self.said);
        }
        let error = self
            .said
            .lines()
            .find_map(|line| line.split_once("error: ").or(line.split_once("fatal: ")));
        let reason = error
            .map(|(_, reason)| reason.into())
            .or_else(|| log::cause(&self.said));
        let last_line = || {
            self.said
                .lines()
                .last()
                .unwrap_or("it left no message")
                .into()
        };
        Err(Failure(
            trouble(&self.said),
            reason.unwrap_or_else(last_line),
        ))
    }
}

fn tell(state: Repair) {
    let _ = notes::encode(&News { state }).map(|line| std::io::stdout().write_all(line.as_bytes()));
}

fn tell_progress(text: &str) {
    tell(Repair::Running(text.into()));
}

pub fn main(job: &str) -> ExitCode {
    let work = || {
        let job: Job = serde_json::from_str(job)?;
        job.become_owner()?;
        volumes::remove_empty_lost_and_found(&job.data);
        match job.kind {
            RepairKind::Rewind => rewind::rewind(&job),
            RepairKind::Copy => copy::copy(&job),
            RepairKind::Recover => job.recover(),
        }
    };
    tell(work().map_or_else(
        |Failure(trouble, reason)| Repair::Failed(trouble, reason),
        |()| Repair::Done,
    ));
    ExitCode::SUCCESS
}

impl Job {
    fn become_owner(&self) -> Result {
        crate::account::Account::named(&self.user)?.adopt()?;
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
        Ok(())
    }

    fn program(&self, name: &str) -> Command {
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
    fn ask_source(&self, more: &str, statement: &str) -> Outcome<Vec<String>> {
        let target = format!("{} {more}", self.conninfo);
        let output = self
            .program("psql")
            .args(["-XAtw0", "--dbname", &target, "-c", statement])
            .output()?;
        Ran {
            success: output.status.success(),
            said: String::from_utf8_lossy(&output.stderr).into(),
        }
        .checked()?;
        Ok(String::from_utf8_lossy(&output.stdout)
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    /// Runs a program, and passes on its lines of progress.
    fn run(&self, command: &mut Command) -> Outcome<Ran> {
        let name = command.get_program().display().to_string();
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .explain(format_args!("cannot run {name}"))?;
        let mut said = String::new();
        for line in child
            .stderr
            .take()
            .into_iter()
            .flat_map(|pipe| BufReader::new(pipe).split(b'\n'))
        {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match line
                .split_once("%)")
                .filter(|(amounts, _)| amounts.contains(" kB ("))
            {
                Some((amounts, _)) => tell_progress(&format!("{}%)", amounts.trim())),
                None => said.extend([&line, "\n"]),
            }
        }
        Ok(Ran {
            success: child.wait()?.success(),
            said,
        })
    }

    fn recover(&self) -> Outcome {
        let signal = self.data.join("standby.signal");
        tell_progress("in single-user mode");
        let _ = std::fs::remove_file(&signal);
        let ran = self.run(
            self.program("postgres")
                .arg("--single")
                .args(&self.server_options)
                .arg("postgres"),
        );
        files::replace(&signal, b"")?;
        ran?.checked().map(drop)
    }

    /// A place in keep_dir that does not exist yet.
    fn new_place(&self, what: &str) -> Result<PathBuf> {
        Ok(self.keep.join(format!(
            "{what}-{}",
            SystemTime::UNIX_EPOCH.elapsed()?.as_millis()
        )))
    }

    fn mark_unfinished(&self) -> Result {
        own_files::save(self)?;
        volumes::merge(&self.data.join(SPOOL), &self.keep.join(PARKED_SPOOL))
            .explain("cannot keep unarchived WAL")?;
        files::replace(
            &self.keep.join(UNFINISHED),
            notes::encode(&serde_json::json!({ "repair": self.kind }))?.as_bytes(),
        )
    }

    fn unmark(&self) -> Result {
        volumes::merge(&self.keep.join(PARKED_SPOOL), &self.data.join(SPOOL))
            .explain("cannot restore unarchived WAL")?;
        std::fs::remove_file(self.keep.join(UNFINISHED))?;
        std::fs::File::open(&self.keep)?.sync_all()?;
        own_files::discard(self)
    }

    fn finish(&self) -> Result {
        own_files::restore(self)?;
        files::replace(&self.data.join("standby.signal"), b"")?;
        self.unmark()
    }
}
