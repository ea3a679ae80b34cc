//! A daemon's pid file, and the record beside it that tells its process from a stranger.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use libc::{O_NOFOLLOW, O_NONBLOCK};

use crate::process::Process;
use crate::{Explain, Result, sys};

const VERSION: &str = "1";
/// File systems and the kernel round times differently.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub struct PidFile(pub PathBuf);

/// The recorded main process. While it is being launched, the pid is 0 and the time is the launch's, if known.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub pid: i32,
    pub started: u64,
}

impl Identity {
    pub fn of(process: Process) -> Self {
        Self {
            pid: process.pid,
            started: process.started,
        }
    }

    pub fn process(&self) -> Option<Process> {
        Process::find(self.pid).filter(|process| process.started == self.started)
    }
}

impl PidFile {
    fn record_path(&self) -> PathBuf {
        self.0.with_added_extension("id")
    }

    pub fn recorded(&self) -> Result<Option<Identity>> {
        let path = self.record_path();
        let (text, facts) = match read_small(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            other => other.explain(format_args!("cannot read {}", path.display()))?,
        };
        // What the daemon's own user could have forged, or a crash has garbled, names no process.
        let is_trusted = facts.uid() == rustix::process::geteuid().as_raw();
        Ok(match text.split_whitespace().collect::<Vec<_>>()[..] {
            [VERSION, boot, _, _] if is_trusted && boot != boot_id()? => None,
            [VERSION, _, pid, started] if is_trusted => Some(Identity {
                pid: pid.parse().unwrap_or(0),
                started: started.parse().unwrap_or(0),
            }),
            _ => Some(Identity::default()),
        })
    }

    pub fn record(&self, Identity { pid, started }: Identity) -> Result {
        write(
            &self.record_path(),
            &format!("{VERSION} {} {pid} {started}\n", boot_id()?),
        )
    }

    pub fn write(&self, pid: i32) -> Result {
        write(&self.0, &format!("{pid}\n"))
    }

    /// The live process that the file names, whoever that is.
    pub fn named(&self) -> Option<Process> {
        Process::find(
            read_small(&self.0)
                .ok()?
                .0
                .split_whitespace()
                .next()?
                .parse()
                .ok()?,
        )
    }

    /// Whether the process can have written the file: one with a recycled pid is younger than it.
    pub fn may_come_from(&self, process: &Process) -> bool {
        self.0.symlink_metadata().is_ok_and(|facts| {
            let age = facts
                .modified()
                .ok()
                .and_then(|written| written.elapsed().ok())
                .unwrap_or_default();
            let is_owner = facts.uid() == rustix::process::geteuid().as_raw()
                || process.user() == Some(facts.uid());
            is_owner && process.age().is_some_and(|own| own + CLOCK_SLACK >= age)
        })
    }

    pub fn remove(&self) -> Result {
        let _ = fs::remove_file(&self.0);
        match fs::remove_file(self.record_path()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn write(path: &Path, text: &str) -> Result {
    sys::replace_file(path, text, 0o644).explain(format_args!("cannot write {}", path.display()))
}

fn boot_id() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?
        .trim()
        .into())
}

/// The beginning of a file, and its facts.
fn read_small(path: &Path) -> std::io::Result<(String, Metadata)> {
    let file = File::options()
        .read(true)
        .custom_flags(O_NOFOLLOW | O_NONBLOCK)
        .open(path)?;
    let mut bytes = Vec::new();
    (&file).take(256).read_to_end(&mut bytes)?;
    Ok((
        String::from_utf8_lossy(&bytes).into_owned(),
        file.metadata()?,
    ))
}
