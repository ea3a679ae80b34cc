//! Reading and writing single files.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ocf_sdk::{Explain, Result};
use rustix::fs::{FallocateFlags, fallocate};

use crate::paths::with_suffix;

const TAIL_BYTES: u64 = 64 << 10;

/// A file of the server's user, or nothing if there is none.
pub fn read_if_there(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.explain(format_args!("cannot read {}", path.display())),
    }
}

/// The end of a file that may be long, or nothing if it cannot be read.
pub fn tail(path: &Path) -> String {
    let read = || -> io::Result<Vec<u8>> {
        let mut file = fs::File::open(path)?;
        let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into()
}

/// The entries of a directory, as far as they can be read.
pub fn readable_entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

pub fn ignore_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Replaces a file durably and all at once, for its owner alone.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result {
    let draft = with_suffix(path, "ocfkit");
    let write = || {
        let _ = fs::remove_file(&draft);
        let mut file = fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        fs::File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    let outcome = match write() {
        Err(error) if is_out_of_space(&error) && path.exists() => {
            let _ = fs::remove_file(&draft);
            overwrite(path, bytes)
        }
        outcome => outcome,
    };
    outcome.explain(format_args!("cannot write {}", path.display()))
}

pub fn is_out_of_space(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// On a full volume, the blocks that a file has are the only room. A standby there must still take
/// part in an election.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(path)?;
    let length = bytes.len() as u64;
    // If it does not fit, this fails before anything is changed.
    fallocate(&file, FallocateFlags::KEEP_SIZE, 0, length.max(1))?;
    file.write_all(bytes)?;
    file.set_len(length)?;
    file.sync_all()
}
