//! A database's directories, any of which may be a link, a mount point or on another file system.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::file_io::ignore_missing;
use crate::paths::LOST_AND_FOUND;

/// The names and paths in a directory, but for what belongs to the file system. One that is missing
/// has none.
pub fn entries(dir: &Path) -> io::Result<Vec<(OsString, PathBuf)>> {
    let listing = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing?,
    };
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry?;
        if entry.file_name() != LOST_AND_FOUND {
            entries.push((entry.file_name(), entry.path()));
        }
    }
    Ok(entries)
}

/// A link in pg_tblspc, and where it leads.
pub struct Tablespace {
    pub link: PathBuf,
    pub dir: PathBuf,
}

pub fn tablespaces(data: &Path) -> Vec<Tablespace> {
    let mut tablespaces = Vec::new();
    for (_, link) in entries(&data.join("pg_tblspc")).unwrap_or_default() {
        if let Ok(target) = fs::read_link(&link) {
            let dir = link.with_file_name("").join(target);
            tablespaces.push(Tablespace { link, dir });
        }
    }
    tablespaces
}

pub fn tablespace_dirs(data: &Path) -> Vec<PathBuf> {
    let tablespaces = tablespaces(data).into_iter();
    tablespaces.map(|tablespace| tablespace.dir).collect()
}

/// What a major version has in a tablespace's directory, which other versions can share.
pub fn version_entries(tablespace: &Path, version: &str) -> io::Result<Vec<(OsString, PathBuf)>> {
    let prefix = format!("PG_{version}_");
    Ok(entries(tablespace)?
        .into_iter()
        .filter(|(name, _)| name.to_string_lossy().starts_with(&prefix))
        .collect())
}

/// Root's lost+found stops pg_rewind and pg_basebackup, and fsck makes a new one when it needs it.
pub fn remove_empty_lost_and_found(data: &Path) {
    let mut dirs = tablespace_dirs(data);
    dirs.extend([data.into(), data.join("pg_wal")]);
    for dir in dirs {
        let _ = fs::remove_dir(dir.join(LOST_AND_FOUND));
    }
}

pub fn remove_tree(dir: &Path) -> io::Result<()> {
    ignore_missing(fs::remove_dir_all(dir))
}

pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to).and_then(|_| fs::File::open(to)?.sync_all())
}

/// Moves a file, a link or a tree, also to another file system or into a directory that exists. A
/// mount point stays.
pub fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    let parent = to.parent().unwrap_or(to);
    fs::create_dir_all(parent)?;
    if !kind.is_dir() && to.symlink_metadata().is_ok() {
        return Err(io::Error::new(
            ErrorKind::AlreadyExists,
            format!("{} is in the way", to.display()),
        ));
    } else if !to.exists() && fs::rename(from, to).is_ok() {
        return Ok(());
    } else if kind.is_dir() {
        fs::create_dir_all(to)?;
        relocate_contents(from, to)?;
        let _ = fs::remove_dir(from);
        return Ok(());
    } else if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        copy_file(from, to)?;
    }
    fs::File::open(parent)?.sync_all()?;
    fs::remove_file(from)
}

pub fn relocate_contents(from: &Path, to: &Path) -> io::Result<()> {
    entries(from)?
        .iter()
        .try_for_each(|(name, path)| relocate(path, &to.join(name)))
}

/// Moves the files of a directory into another, where they replace any of the same name, and
/// removes the first.
pub fn merge(from: &Path, to: &Path) -> io::Result<()> {
    for (name, path) in entries(from)?
        .into_iter()
        .filter(|(_, path)| path.is_file())
    {
        let _ = fs::remove_file(to.join(&name));
        relocate(&path, &to.join(name))?;
    }
    remove_tree(from)
}

pub fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => entries(path)
            .unwrap_or_default()
            .iter()
            .map(|(_, entry)| size(entry))
            .sum(),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    }
}
