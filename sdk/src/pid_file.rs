//! A daemon's pid file, and the record beside it that tells its process from a stranger.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::geteuid;

use crate::process::Process;
use crate::{Explain, Result, files};

const VERSION: &str = "1";
/// File systems and the kernel round times differently.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
const MAX_FILE_BYTES: u64 = 256;

/// The recorded main process. While it is being launched, the pid is 0 and the time is the
/// launch's, if known.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub pid: i32,
    pub start_ticks: u64,
}

impl From<Process> for Identity {
    fn from(process: Process) -> Self {
        Self {
            pid: process.pid,
            start_ticks: process.start_ticks,
        }
    }
}

impl Identity {
    pub fn launching(start_ticks: u64) -> Self {
        Self {
            pid: 0,
            start_ticks,
        }
    }

    /// Whether this records a launch from which the process may have come.
    pub fn is_launch_before(&self, process: &Process) -> bool {
        self.pid == 0 && self.start_ticks != 0 && self.start_ticks <= process.start_ticks
    }

    pub fn find_process(&self) -> Option<Process> {
        Process::find(self.pid).filter(|process| process.start_ticks == self.start_ticks)
    }

    pub fn is_pid_recycled(&self) -> bool {
        Process::find(self.pid).is_some_and(|process| process.start_ticks != self.start_ticks)
    }
}

pub struct PidFile {
    path: PathBuf,
}

impl PidFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn identity_path(&self) -> PathBuf {
        files::add_extension(&self.path, "id")
    }

    /// `None` if nothing has been recorded since the last boot.
    pub fn read_identity(&self) -> Result<Option<Identity>> {
        let path = self.identity_path();
        let file = match SmallFile::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            other => other.explain(format_args!("cannot read {}", path.display()))?,
        };
        let words: Vec<&str> = file.text.split_whitespace().collect();
        let is_trusted = file.owner == geteuid().as_raw();
        match words[..] {
            [VERSION, boot_id, _, _] if is_trusted && boot_id != read_boot_id()? => Ok(None),
            [VERSION, _, pid, start_ticks] if is_trusted => Ok(Some(Identity {
                pid: pid.parse().unwrap_or(0),
                start_ticks: start_ticks.parse().unwrap_or(0),
            })),
            // What the daemon's own user could have forged, or a crash has garbled, names no
            // process.
            _ => Ok(Some(Identity::default())),
        }
    }

    pub fn record_identity(&self, identity: Identity) -> Result {
        let Identity { pid, start_ticks } = identity;
        let text = format!("{VERSION} {} {pid} {start_ticks}\n", read_boot_id()?);
        write_file(&self.identity_path(), &text)
    }

    pub fn write(&self, pid: i32) -> Result {
        write_file(&self.path, &format!("{pid}\n"))
    }

    /// The live process that the file names, whoever that is.
    pub fn read_process(&self) -> Option<Process> {
        let file = SmallFile::read(&self.path).ok()?;
        let pid = file.text.split_whitespace().next()?;
        Process::find(pid.parse().ok()?)
    }

    /// A process with a recycled pid is younger than the file, and so cannot have written it.
    pub fn may_be_written_by(&self, process: &Process) -> bool {
        let Ok(metadata) = self.path.symlink_metadata() else {
            return false;
        };
        let file_age = match metadata.modified() {
            Ok(written_at) => written_at.elapsed().unwrap_or_default(),
            Err(_) => Duration::ZERO,
        };
        let owner = metadata.uid();
        let has_fitting_owner = owner == geteuid().as_raw() || process.user() == Some(owner);
        has_fitting_owner
            && process
                .age()
                .is_some_and(|age| age + CLOCK_SLACK >= file_age)
    }

    pub fn remove(&self) -> Result {
        let _ = fs::remove_file(&self.path);
        match fs::remove_file(self.identity_path()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// The beginning of a file that may be the work of the daemon's user.
struct SmallFile {
    text: String,
    owner: u32,
}

impl SmallFile {
    fn read(path: &Path) -> io::Result<Self> {
        let file = files::open_untrusted(path)?;
        let mut bytes = Vec::new();
        (&file).take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(Self {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            owner: file.metadata()?.uid(),
        })
    }
}

fn write_file(path: &Path, text: &str) -> Result {
    files::replace(path, text, 0o644).explain(format_args!("cannot write {}", path.display()))
}

fn read_boot_id() -> Result<String> {
    let text = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    Ok(text.trim().into())
}
