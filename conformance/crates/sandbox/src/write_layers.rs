//! The directories in which a sandbox's writes land, from which the written files are listed.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::files::kind_of;
use crate::protocol::{FileKind, FileStamp, WrittenFiles};

/// Written paths past this many go unlisted.
pub const MAX_LISTED: usize = 20_000;

/// One overlay: a tree whose writes land in a directory of their own.
pub struct WriteLayer {
    pub upper: PathBuf,
    /// The tree as it was when the sandbox booted, if it is to be compared with that.
    pub lower: Option<PathBuf>,
    /// Where programs inside see it.
    pub mount_point: PathBuf,
}

impl WriteLayer {
    /// The paths in the upper directory, relative to it.
    pub fn written_paths(&self) -> impl Iterator<Item = PathBuf> {
        let entries = WalkDir::new(&self.upper).min_depth(1).into_iter().flatten();
        entries
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.upper).ok()?.into()))
            .take(MAX_LISTED)
    }
}

/// All the overlays of one sandbox.
#[derive(Default)]
pub struct WriteLayers {
    layers: Vec<WriteLayer>,
    /// After the change of root, only these reach the layers.
    open_dirs: Vec<File>,
}

impl WriteLayers {
    /// For an unconfined sandbox, in which only one ordinary directory is watched.
    pub fn from_plain_dir(dir: &Path) -> Self {
        let layer = WriteLayer {
            upper: dir.into(),
            lower: None,
            mount_point: dir.into(),
        };
        Self {
            layers: vec![layer],
            open_dirs: Vec::new(),
        }
    }

    pub fn add(&mut self, mut layer: WriteLayer) -> Result<()> {
        layer.upper = self.keep_open(&layer.upper)?;
        if let Some(lower) = &mut layer.lower {
            *lower = self.keep_open(lower)?;
        }
        self.layers.push(layer);
        Ok(())
    }

    /// Returns a path to the directory that outlasts its mount.
    fn keep_open(&mut self, dir: &Path) -> Result<PathBuf> {
        let open_dir = File::open(dir)?;
        let path = format!("/proc/self/fd/{}/", open_dir.as_raw_fd());
        self.open_dirs.push(open_dir);
        Ok(path.into())
    }

    /// Each written path, relative to its layer.
    pub fn written_paths(&self) -> impl Iterator<Item = (&WriteLayer, PathBuf)> {
        self.layers
            .iter()
            .flat_map(|layer| layer.written_paths().map(move |relative| (layer, relative)))
    }

    pub fn written_files(&self) -> WrittenFiles {
        let stamped = self.written_paths().filter_map(|(layer, relative)| {
            let stamp = read_stamp(&layer.upper.join(&relative))?;
            let path = layer.mount_point.join(relative);
            Some((path.to_string_lossy().into_owned(), stamp))
        });
        stamped.take(MAX_LISTED).collect()
    }
}

fn read_stamp(path: &Path) -> Option<FileStamp> {
    let metadata = fs::symlink_metadata(path).ok()?;
    let kind = kind_of(&metadata);
    // A directory changes with each of its entries, which are listed themselves.
    if kind == FileKind::Dir {
        return Some(FileStamp {
            kind,
            size: 0,
            changed: (0, 0),
        });
    }
    Some(FileStamp {
        kind,
        size: metadata.len(),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    })
}
