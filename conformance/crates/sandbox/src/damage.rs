//! Finds the files that have changed since a snapshot, wherever they lie in a sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files::{describe_access, kind_of, readable_entries};
use crate::processes;
use crate::protocol::{DamagedFile, FileChange, FileKind};
use crate::write_layers::{MAX_LISTED, WriteLayer, WriteLayers};

/// A larger file is compared by its size and time.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MAX_REPORTED: usize = 500;

/// What had been written at one moment. All else was as the lower layers have it.
#[derive(Default)]
pub struct FileSnapshot {
    written: BTreeMap<PathBuf, FileState>,
    /// The paths that had been removed or replaced, so that the lower layers did not show there.
    hidden: BTreeSet<PathBuf>,
}

impl FileSnapshot {
    pub fn take(layers: &WriteLayers) -> Self {
        let mut snapshot = Self::default();
        for (layer, relative) in layers.written_paths() {
            let path = layer.mount_point.join(&relative);
            let upper = layer.upper.join(&relative);
            let state = FileState::read(&upper);
            if state.is_none() || is_opaque(&upper) {
                snapshot.hidden.insert(path.clone());
            }
            if let Some(state) = state {
                snapshot.written.insert(path, state);
            }
        }
        snapshot
    }

    /// Of a tree that is gone, only its top is listed.
    pub fn damaged_files(&self, layers: &WriteLayers) -> Vec<DamagedFile> {
        let changes = self.changes(layers);
        if changes.is_empty() {
            return Vec::new();
        }
        let dirs_in_use = processes::dirs_of_open_files();
        let service_dirs = processes::working_dirs_of_services();
        let is_removed = |path: &Path| changes.get(path) == Some(&FileChange::Removed);
        let mut damaged = Vec::new();
        for (path, change) in &changes {
            if damaged.len() == MAX_REPORTED {
                break;
            }
            if path.ancestors().skip(1).any(is_removed) {
                continue;
            }
            let is_near_open_file = path.parent().is_some_and(|dir| dirs_in_use.contains(dir));
            let is_in_service_dir = path.ancestors().any(|dir| service_dirs.contains(dir));
            damaged.push(DamagedFile {
                path: path.to_string_lossy().into(),
                change: change.clone(),
                is_in_use: is_near_open_file || is_in_service_dir,
            });
        }
        damaged
    }

    fn changes(&self, layers: &WriteLayers) -> BTreeMap<PathBuf, FileChange> {
        let mut changes = BTreeMap::new();
        let mut present = BTreeSet::new();
        for (layer, relative) in layers.written_paths() {
            let path = layer.mount_point.join(&relative);
            if let Some(original) = self.original_state(layer, &relative)
                && let Some(change) = original.compare_with(&layer.upper.join(&relative))
            {
                changes.insert(path.clone(), change);
            }
            for lost in self.lost_from_replaced_dir(layer, &relative) {
                changes.insert(lost, FileChange::Removed);
            }
            present.insert(path);
        }
        // A file that was only ever in the upper layer goes without a trace. Only a full listing
        // can show that.
        if present.len() < MAX_LISTED {
            for path in self.written.keys().filter(|path| !present.contains(*path)) {
                changes.insert(path.clone(), FileChange::Removed);
            }
        }
        changes
    }

    /// `None` if there was no such file at the snapshot.
    fn original_state(&self, layer: &WriteLayer, relative: &Path) -> Option<FileState> {
        match self.written.get(&layer.mount_point.join(relative)) {
            Some(state) => Some(state.clone()),
            None => FileState::read(&self.lower_path(layer, relative)?),
        }
    }

    /// Where the lower layers have the path, if they still showed there at the snapshot.
    fn lower_path(&self, layer: &WriteLayer, relative: &Path) -> Option<PathBuf> {
        let path = layer.mount_point.join(relative);
        if path
            .ancestors()
            .any(|ancestor| self.hidden.contains(ancestor))
        {
            return None;
        }
        Some(layer.lower.as_ref()?.join(relative))
    }

    /// What a directory held before it was removed and made anew. The overlay leaves no mark for
    /// each of those files.
    fn lost_from_replaced_dir(&self, layer: &WriteLayer, relative: &Path) -> Vec<PathBuf> {
        let is_replaced_dir = layer.upper.join(relative).is_dir()
            && relative
                .ancestors()
                .any(|dir| is_opaque(&layer.upper.join(dir)));
        let mut lost = Vec::new();
        if is_replaced_dir && let Some(lower) = self.lower_path(layer, relative) {
            for entry in readable_entries(lower) {
                let child = relative.join(entry.file_name());
                let was_visible = self.lower_path(layer, &child).is_some();
                if was_visible && FileState::read(&layer.upper.join(&child)).is_none() {
                    lost.push(layer.mount_point.join(child));
                }
            }
        }
        lost
    }
}

/// Whether a directory of an upper layer has taken the place of one that was removed.
fn is_opaque(path: &Path) -> bool {
    let has_attribute = |name: &str| rustix::fs::lgetxattr(path, name, &mut [0; 1]).is_ok();
    has_attribute("trusted.overlay.opaque") || has_attribute("user.overlay.opaque")
}

/// A file at one moment.
#[derive(Clone)]
struct FileState {
    kind: FileKind,
    access: String,
    /// 0 unless it is a regular file.
    size: u64,
    content_digest: u64,
}

impl FileState {
    /// `None` if there is no such file.
    fn read(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok()?;
        let kind = kind_of(&metadata);
        let size = if kind == FileKind::File {
            metadata.len()
        } else {
            0
        };
        let content_digest = match kind {
            FileKind::Removed => return None,
            FileKind::File if size > MAX_COMPARED_BYTES => {
                (metadata.mtime() ^ metadata.mtime_nsec()).cast_unsigned()
            }
            FileKind::File => digest_of_beginning(path, size),
            FileKind::Dir | FileKind::Other => {
                let link_target = fs::read_link(path).unwrap_or_default();
                digest(link_target.as_os_str().as_encoded_bytes())
            }
        };
        Some(Self {
            kind,
            access: describe_access(&metadata),
            size,
            content_digest,
        })
    }

    /// How the file at `path` differs from this, if it does.
    fn compare_with(self, path: &Path) -> Option<FileChange> {
        let Some(current) = Self::read(path) else {
            return Some(FileChange::Removed);
        };
        if current.kind == self.kind && current.size > self.size && self.is_beginning_of(path) {
            Some(FileChange::Extended)
        } else if !current.has_same_content(&self) {
            Some(FileChange::Rewritten)
        } else if current.access != self.access {
            Some(FileChange::Access {
                from: self.access,
                to: current.access,
            })
        } else {
            None
        }
    }

    fn has_same_content(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.size == other.size
            && self.content_digest == other.content_digest
    }

    /// A file that is too large to compare is taken to be.
    fn is_beginning_of(&self, path: &Path) -> bool {
        self.size > MAX_COMPARED_BYTES
            || digest_of_beginning(path, self.size) == self.content_digest
    }
}

fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn digest_of_beginning(path: &Path, length: u64) -> u64 {
    let mut bytes = Vec::new();
    if let Ok(file) = File::open(path) {
        let _ = file.take(length).read_to_end(&mut bytes);
    }
    digest(&bytes)
}
