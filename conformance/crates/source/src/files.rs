//! Reading files within a limit, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let bytes = File::open(path)
        .map_err(Into::into)
        .and_then(|file| read_all(file, limit));
    bytes.with_context(|| format!("cannot read {}", path.display()))
}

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
pub fn head(path: &Path) -> Vec<u8> {
    read_start(path, 256).unwrap_or_default()
}

pub fn read_start(path: &Path, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(length as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
}

/// The names in a directory, sorted; none if it cannot be read.
pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .map(|entry| entry.file_name().to_string_lossy().into())
        .collect();
    names.sort();
    names
}

/// Writes a file so that a full disk or a kill leaves the old one as it was.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    let written = match replace(path, bytes.as_ref()) {
        // It is a stream, or is mounted or lent in a directory that is not ours.
        Err(error)
            if matches!(
                error.kind(),
                PermissionDenied | ReadOnlyFilesystem | ResourceBusy
            ) =>
        {
            fs::write(path, bytes)
        }
        replaced => replaced,
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// The same for a file that holds a secret, which at no time may others read.
pub fn write_private(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path);
    let closed = file.and_then(|file| file.set_permissions(fs::Permissions::from_mode(0o600)));
    closed.with_context(|| format!("cannot keep {} private", path.display()))?;
    write(path, bytes)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|tree| path.starts_with(tree));
    if is_descriptor
        || old
            .as_ref()
            .is_some_and(|old| !old.is_file() || old.permissions().readonly())
    {
        return Err(ErrorKind::ResourceBusy.into());
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mode = fs::Permissions::from_mode(0o666);
    let draft = tempfile::Builder::new()
        .permissions(mode)
        .tempfile_in(path.parent().unwrap_or(&path))?;
    let mut file = draft.as_file();
    if let Some(old) = old {
        let _ = fchown(file, Some(old.uid()), Some(old.gid()));
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes).and_then(|()| file.sync_all())?;
    Ok(draft.persist(path).map(drop)?)
}
