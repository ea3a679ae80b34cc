//! Reading files within a limit, and writing them whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Reads a file, and refuses one of more than `limit` bytes.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let context = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(context)?;
    read_all(file, limit).with_context(context)
}

/// Reads a stream, and refuses one of more than `limit` bytes.
pub fn read_all(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= limit,
        "it is larger than the limit of {} MiB",
        limit >> 20
    );
    Ok(bytes)
}

/// The first bytes of a file; none if it cannot be read.
pub fn read_head(path: &Path) -> Vec<u8> {
    read_start(path, 256).unwrap_or_default()
}

/// The first `length` bytes of a file.
pub fn read_start(path: &Path, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(length as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// The names in a directory, sorted; none if it cannot be read.
pub fn list_dir(dir: &Path) -> Vec<String> {
    let Ok(entries) = dir.read_dir() else {
        return Vec::new();
    };
    let mut names: Vec<String> = entries
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into())
        .collect();
    names.sort();
    names
}

/// Writes a file so that a full disk or a kill leaves the old one as it was.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let written = if is_replaceable(path) {
        match replace(path, bytes.as_ref()) {
            Err(error) if forbids_only_replacing(&error) => fs::write(path, bytes),
            replaced => replaced,
        }
    } else {
        fs::write(path, bytes)
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// The same for a file that holds a secret, which others must never be able to read.
pub fn write_private(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_private(path).with_context(|| format!("cannot keep {} private", path.display()))?;
    write(path, bytes)
}

/// Creates the file if need be, since a write keeps the mode of the file that it replaces.
fn make_private(path: &Path) -> io::Result<()> {
    let file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    file.set_permissions(Permissions::from_mode(0o600))
}

/// A stream or a device must be written in place, and a read-only file must not be got around.
fn is_replaceable(path: &Path) -> bool {
    const DESCRIPTOR_PATHS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    if DESCRIPTOR_PATHS
        .iter()
        .any(|prefix| path.starts_with(prefix))
    {
        return false;
    }
    match path.metadata() {
        Ok(existing) => existing.is_file() && !existing.permissions().readonly(),
        Err(_) => true,
    }
}

/// The file may be a mount point, or be writable in a directory that is not.
fn forbids_only_replacing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    )
}

/// Writes a temporary file with the owner and mode of the old one, and renames it over that.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = path.metadata().ok();
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let temporary = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    let mut file = temporary.as_file();
    if let Some(existing) = existing {
        // Only root may give a file away.
        let _ = fchown(file, Some(existing.uid()), Some(existing.gid()));
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.sync_all()?;
    temporary.persist(path)?;
    Ok(())
}
