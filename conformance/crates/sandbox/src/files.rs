//! File operations inside a sandbox, and the list of what was written there.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::protocol::{FileKind, FileStamp, Files};

/// Where the keeper holds its disks. It covers /sys, which always exists and which no sandbox
/// takes from the host, so nothing has to be created on the host.
pub const STAGE: &str = "/sys";
/// Written paths past this many go unlisted.
pub const MAX_LISTED: usize = 20_000;

/// A tree whose writes land in a directory of their own.
pub struct Layer {
    pub upper: PathBuf,
    /// The tree as it was when the sandbox booted, if it held anything.
    pub lower: Option<PathBuf>,
    /// What programs inside call it.
    pub seen_as: PathBuf,
}

/// The directories in which a sandbox's writes land.
pub struct Watched {
    layers: Vec<Layer>,
    /// After the change of root, only these reach the layers.
    handles: Vec<File>,
}

impl Layer {
    /// The paths in the upper directory, counted from there.
    pub fn written(&self) -> impl Iterator<Item = PathBuf> {
        let entries = walkdir::WalkDir::new(&self.upper)
            .min_depth(1)
            .into_iter()
            .flatten();
        entries
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.upper).ok()?.into()))
            .take(MAX_LISTED)
    }
}

impl Watched {
    pub fn nothing() -> Self {
        Self {
            layers: Vec::new(),
            handles: Vec::new(),
        }
    }

    pub fn plain(dir: &Path) -> Self {
        Self {
            layers: vec![Layer {
                upper: dir.into(),
                lower: None,
                seen_as: dir.into(),
            }],
            handles: Vec::new(),
        }
    }

    pub fn add(&mut self, layer: Layer) -> Result<()> {
        let upper = self.hold(&layer.upper)?;
        let lower = layer.lower.map(|lower| self.hold(&lower)).transpose()?;
        self.layers.push(Layer {
            upper,
            lower,
            seen_as: layer.seen_as,
        });
        Ok(())
    }

    /// Returns a path to the directory that outlasts its mount.
    fn hold(&mut self, dir: &Path) -> Result<PathBuf> {
        let handle = File::open(dir)?;
        let path = format!("/proc/self/fd/{}/", handle.as_raw_fd());
        self.handles.push(handle);
        Ok(path.into())
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn list(&self) -> Files {
        let entry = |layer: &Layer, inner: PathBuf| {
            let facts = fs::symlink_metadata(layer.upper.join(&inner)).ok()?;
            let stamp = match kind_of(&facts) {
                FileKind::Dir => FileStamp {
                    kind: FileKind::Dir,
                    size: 0,
                    changed: (0, 0),
                },
                kind => FileStamp {
                    kind,
                    size: facts.len(),
                    changed: (facts.ctime(), facts.ctime_nsec()),
                },
            };
            Some((
                layer.seen_as.join(inner).to_string_lossy().into_owned(),
                stamp,
            ))
        };
        let entries = self
            .layers
            .iter()
            .flat_map(|layer| layer.written().filter_map(move |inner| entry(layer, inner)));
        entries.take(MAX_LISTED).collect()
    }
}

pub fn stage(name: &str) -> PathBuf {
    Path::new(STAGE).join(name)
}

pub fn beneath(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

pub fn kind_of(facts: &fs::Metadata) -> FileKind {
    match facts.file_type() {
        kind if kind.is_dir() => FileKind::Dir,
        kind if kind.is_file() => FileKind::File,
        // That is how an overlay marks a deleted file.
        kind if kind.is_char_device() && facts.rdev() == 0 => FileKind::Removed,
        _ => FileKind::Other,
    }
}

pub fn make_dir(path: &Path, mode: u32) -> Result<()> {
    let made = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(path);
    let made = made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode & 0o7777)));
    made.with_context(|| format!("cannot make {}", path.display()))
}

/// Without an offset, it is the end of the file that is read.
pub fn read(path: &Path, offset: Option<u64>, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    if path.is_file()
        && let Ok(mut file) = File::open(path)
    {
        file.seek(SeekFrom::Start(
            offset.unwrap_or(file.metadata()?.len().saturating_sub(limit)),
        ))?;
        file.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn drain(path: &Path, limit: u64) -> Result<String> {
    let text = read(path, None, limit)?;
    if text.is_empty() {
        Ok(text)
    } else {
        write(path, &[], 0o666).map(|()| text)
    }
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
    std::os::unix::fs::symlink(target, link)
        .with_context(|| format!("cannot link {}", link.display()))
}

pub fn expose(path: &Path) -> Result<()> {
    for dir in path
        .ancestors()
        .skip(1)
        .chain(path.canonicalize()?.ancestors().skip(1))
    {
        let mode = fs::metadata(dir)?.mode();
        if mode & 0o005 != 0o005 {
            // If this fails, the unprivileged call reports it.
            let _ = fs::set_permissions(dir, Permissions::from_mode(mode | 0o005));
        }
    }
    Ok(())
}

/// A file's owner and mode, in the words of a report.
pub fn describe_access(metadata: &fs::Metadata) -> String {
    let mode = metadata.mode() & 0o7777;
    format!(
        "owner {}:{} and mode {mode:o}",
        metadata.uid(),
        metadata.gid()
    )
}
