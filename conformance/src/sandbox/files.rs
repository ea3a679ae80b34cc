//! File operations inside a sandbox, and the list of what was written there.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::mount;

use super::protocol::{Files, Kind, Stamp};

/// Where the keeper holds its disks. It covers /sys, which always exists and which no sandbox
/// takes from the host, so nothing has to be created on the host.
pub const STAGE: &str = "/sys";
/// Written paths past this many go unlisted.
const MAX_LISTED: usize = 20_000;

/// The directories in which a sandbox's writes land.
pub struct Watched {
    /// Where to look, and what programs inside call that place.
    trees: Vec<(PathBuf, PathBuf)>,
    _disk: Option<File>,
}

impl Watched {
    pub fn plain(dir: &Path) -> Self {
        Self { trees: vec![(dir.into(), dir.into())], _disk: None }
    }

    /// The upper layers on a disk, which after the change of root only its descriptor reaches.
    pub fn layered(disk: File, layers: Vec<(String, PathBuf)>) -> Self {
        let base = PathBuf::from(format!("/proc/self/fd/{}", disk.as_raw_fd()));
        Self { trees: layers.into_iter().map(|(name, at)| (base.join(name), at)).collect(), _disk: Some(disk) }
    }

    pub fn list(&self) -> Files {
        let entries = self.trees.iter().flat_map(|(tree, seen_as)| {
            walkdir::WalkDir::new(tree).min_depth(1).into_iter().flatten().filter_map(move |entry| {
                let path = seen_as.join(entry.path().strip_prefix(tree).ok()?);
                let facts = fs::symlink_metadata(entry.path()).ok()?;
                // An overlay marks a deleted file with a character device.
                let kind = if facts.file_type().is_char_device() { Kind::Removed } else { kind_of(&facts) };
                let stamp = match kind {
                    Kind::Dir => Stamp { kind, size: 0, changed: (0, 0) },
                    _ => Stamp { kind, size: facts.len(), changed: (facts.ctime(), facts.ctime_nsec()) },
                };
                Some((path.to_string_lossy().into_owned(), stamp))
            })
        });
        entries.take(MAX_LISTED).collect()
    }
}

pub fn stage(name: &str) -> PathBuf {
    Path::new(STAGE).join(name)
}

pub fn beneath(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

pub fn kind_of(facts: &fs::Metadata) -> Kind {
    match facts.file_type() {
        kind if kind.is_dir() => Kind::Dir,
        kind if kind.is_file() => Kind::File,
        _ => Kind::Other,
    }
}

pub fn make_dir(path: &Path, mode: u32) -> Result<()> {
    let made = fs::DirBuilder::new().recursive(true).mode(0o755).create(path);
    let made = made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode & 0o7777)));
    made.with_context(|| format!("cannot make {}", path.display()))
}

/// Without an offset, it is the end of the file that is read.
pub fn read(path: &Path, offset: Option<u64>, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    if path.is_file()
        && let Ok(mut file) = File::open(path)
    {
        file.seek(SeekFrom::Start(offset.unwrap_or(file.metadata()?.len().saturating_sub(limit))))?;
        file.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn drain(path: &Path, limit: u64) -> Result<String> {
    let text = read(path, None, limit)?;
    if text.is_empty() { Ok(text) } else { write(path, &[], 0o666).map(|()| text) }
}

pub fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    // Sticky directories refuse O_CREAT on another user's file, even to root.
    let file = File::options().write(true).create(!path.exists()).truncate(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(bytes)).with_context(|| format!("cannot write {}", path.display()))
}

pub fn remove(path: &Path) -> Result<()> {
    let result = match fs::symlink_metadata(path) {
        Ok(facts) if facts.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    };
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    let _ = fs::remove_file(link);
    std::os::unix::fs::symlink(target, link).with_context(|| format!("cannot link {}", link.display()))
}

pub fn expose(path: &Path) -> Result<()> {
    for dir in path.ancestors().skip(1).chain(path.canonicalize()?.ancestors().skip(1)) {
        let mode = fs::metadata(dir)?.mode();
        if mode & 0o005 != 0o005 {
            // If this fails, the unprivileged call reports it.
            let _ = fs::set_permissions(dir, Permissions::from_mode(mode | 0o005));
        }
    }
    Ok(())
}

/// Shows `stand_in` in the place of a program, under each of its names. The program shows at `aside` meanwhile.
pub fn cover(program: &Path, stand_in: &Path, aside: &Path) -> Result<()> {
    fs::write(aside, "")?;
    let covered = mount::mount_bind(program, aside).and_then(|()| mount::mount_bind(stand_in, program));
    covered.with_context(|| format!("covering {}", program.display()))
}

pub fn uncover(program: &Path, aside: &Path) -> Result<()> {
    let uncovered = [program, aside].into_iter().try_for_each(|path| mount::unmount(path, mount::UnmountFlags::DETACH));
    uncovered.with_context(|| format!("uncovering {}", program.display()))
}
