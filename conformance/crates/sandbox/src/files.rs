//! File operations inside a sandbox.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::protocol::FileKind;

/// Where an absolute path lies if `root` is taken for `/`.
pub fn under_root(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// The entries of a directory that can be read, or none if it cannot.
pub fn readable_entries(dir: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

pub fn kind_of(metadata: &Metadata) -> FileKind {
    if metadata.is_dir() {
        FileKind::Dir
    } else if metadata.is_file() {
        FileKind::File
    } else if metadata.file_type().is_char_device() && metadata.rdev() == 0 {
        // That is how an overlay marks a deleted file.
        FileKind::Removed
    } else {
        FileKind::Other
    }
}

/// It follows links.
pub fn kind_at(path: &Path) -> Option<FileKind> {
    Some(kind_of(&fs::metadata(path).ok()?))
}

/// Where a path leads in the end, if it is a symbolic link.
pub fn link_target(path: &Path) -> Option<PathBuf> {
    let target = path.canonicalize().ok()?;
    path.is_symlink().then_some(target)
}

/// A file's owner and mode, in the words of a report.
pub fn describe_access(metadata: &Metadata) -> String {
    let mode = metadata.mode() & 0o7777;
    format!(
        "owner {}:{} and mode {mode:o}",
        metadata.uid(),
        metadata.gid()
    )
}

/// It also makes the parents, and sets the mode of a directory that exists.
pub fn make_dir(path: &Path, mode: u32) -> Result<()> {
    let failure = || format!("cannot make {}", path.display());
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(path)
        .with_context(failure)?;
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777)).with_context(failure)
}

/// Up to `limit` bytes from `offset` on; empty if there is no regular file.
pub fn read(path: &Path, offset: u64, limit: u64) -> Result<String> {
    match open_regular_file(path) {
        Some(file) => read_range(file, offset, limit),
        None => Ok(String::new()),
    }
}

/// The last `limit` bytes; empty if there is no regular file.
pub fn read_end(path: &Path, limit: u64) -> Result<String> {
    let Some(file) = open_regular_file(path) else {
        return Ok(String::new());
    };
    let offset = file.metadata()?.len().saturating_sub(limit);
    read_range(file, offset, limit)
}

/// Opening a pipe or a device could block.
fn open_regular_file(path: &Path) -> Option<File> {
    if path.is_file() {
        File::open(path).ok()
    } else {
        None
    }
}

fn read_range(mut file: File, offset: u64, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads the end of a file, and then empties it.
pub fn drain(path: &Path, limit: u64) -> Result<String> {
    let text = read_end(path, limit)?;
    if !text.is_empty() {
        write(path, &[], 0o666)?;
    }
    Ok(text)
}

pub fn copy(from: &Path, to: &Path, mode: u32) -> Result<()> {
    let bytes = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    write(to, &bytes, mode)
}

pub fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    // Sticky directories refuse O_CREAT on another user's file, even to root.
    let file = File::options()
        .write(true)
        .create(!path.exists())
        .truncate(true)
        .mode(mode)
        .open(path);
    file.and_then(|mut file| file.write_all(bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a file or a whole tree, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    let result = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    };
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// It replaces a file of that name.
pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    let _ = fs::remove_file(link);
    std::os::unix::fs::symlink(target, link)
        .with_context(|| format!("cannot link {}", link.display()))
}

/// Lets every user reach `path` through its parent directories.
pub fn make_reachable(path: &Path) -> Result<()> {
    const OTHERS_MAY_ENTER: u32 = 0o005;
    let real_path = path.canonicalize()?;
    for dir in path
        .ancestors()
        .skip(1)
        .chain(real_path.ancestors().skip(1))
    {
        let mode = fs::metadata(dir)?.mode();
        if mode & OTHERS_MAY_ENTER != OTHERS_MAY_ENTER {
            // If this fails, the unprivileged call reports it.
            let _ = fs::set_permissions(dir, Permissions::from_mode(mode | OTHERS_MAY_ENTER));
        }
    }
    Ok(())
}
