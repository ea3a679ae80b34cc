//! Finds the files that are no longer as they were, wherever they lie in a sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files::{Layer, MAX_LISTED, Watched, kind_of};
use crate::processes;
use crate::protocol::{DamagedFile, FileChange, FileKind};

/// A larger file is compared by its size and time.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MAX_REPORTED: usize = 500;

/// One state of a file.
#[derive(Clone, PartialEq)]
struct Version {
    kind: FileKind,
    access: String,
    size: u64,
    content: u64,
}

impl Version {
    /// `None` if there is no such file.
    fn of(path: &Path) -> Option<Self> {
        let facts = fs::symlink_metadata(path).ok()?;
        let kind = kind_of(&facts);
        let content = match kind {
            FileKind::Removed => return None,
            FileKind::File if facts.len() > MAX_COMPARED_BYTES => {
                (facts.mtime() ^ facts.mtime_nsec()).cast_unsigned()
            }
            FileKind::File => digest_of_file(path, facts.len()),
            FileKind::Dir | FileKind::Other => digest(
                fs::read_link(path)
                    .unwrap_or_default()
                    .as_os_str()
                    .as_encoded_bytes(),
            ),
        };
        let access = format!(
            "owner {}:{} and mode {:o}",
            facts.uid(),
            facts.gid(),
            facts.mode() & 0o7777
        );
        Some(Self {
            kind,
            access,
            size: if kind == FileKind::File {
                facts.len()
            } else {
                0
            },
            content,
        })
    }

    fn change_to(&self, path: &Path) -> Option<FileChange> {
        let Some(now) = Self::of(path) else {
            return Some(FileChange::Removed);
        };
        let begins_alike =
            || self.size > MAX_COMPARED_BYTES || digest_of_file(path, self.size) == self.content;
        if now.kind == self.kind && now.size > self.size && begins_alike() {
            Some(FileChange::Extended)
        } else if (now.kind, now.size, now.content) != (self.kind, self.size, self.content) {
            Some(FileChange::Rewritten)
        } else {
            (now.access != self.access).then(|| FileChange::Access {
                from: self.access.clone(),
                to: now.access,
            })
        }
    }
}

fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn digest_of_file(path: &Path, length: u64) -> u64 {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    digest(&bytes)
}

/// Whether a directory of an upper layer has taken the place of one that was removed.
fn is_opaque(path: &Path) -> bool {
    let is_set = |name: &str| rustix::fs::lgetxattr(path, name, &mut [0; 1]).is_ok();
    is_set("trusted.overlay.opaque") || is_set("user.overlay.opaque")
}

/// What had been written when the watch began. All else is as the lower layers have it.
#[derive(Default)]
pub struct Mark {
    written: BTreeMap<PathBuf, Version>,
    /// Where the lower layers no longer showed.
    hidden: BTreeSet<PathBuf>,
}

impl Mark {
    pub fn now(watched: &Watched) -> Self {
        let mut mark = Self::default();
        for layer in watched.layers() {
            for inner in layer.written() {
                let path = layer.seen_as.join(&inner);
                let upper = layer.upper.join(&inner);
                let version = Version::of(&upper);
                if version.is_none() || is_opaque(&upper) {
                    mark.hidden.insert(path.clone());
                }
                mark.written.extend(version.map(|version| (path, version)));
            }
        }
        mark
    }

    /// Of a tree that is gone, only its top.
    pub fn damage(&self, watched: &Watched) -> Vec<DamagedFile> {
        let mut changes = BTreeMap::new();
        let mut present = BTreeSet::new();
        for layer in watched.layers() {
            for inner in layer.written() {
                let path = layer.seen_as.join(&inner);
                let original = self
                    .written
                    .get(&path)
                    .cloned()
                    .or_else(|| Version::of(&self.lower(layer, &inner)?));
                changes.extend(
                    original
                        .and_then(|it| it.change_to(&layer.upper.join(&inner)))
                        .map(|it| (path.clone(), it)),
                );
                changes.extend(
                    self.lost_beneath(layer, &inner)
                        .into_iter()
                        .map(|lost| (lost, FileChange::Removed)),
                );
                present.insert(path);
            }
        }
        let vanished = self
            .written
            .keys()
            .filter(|path| !present.contains(*path) && present.len() < MAX_LISTED);
        changes.extend(vanished.map(|path| (path.clone(), FileChange::Removed)));

        let is_top = |path: &Path| {
            path.ancestors()
                .skip(1)
                .all(|dir| changes.get(dir) != Some(&FileChange::Removed))
        };
        let open_dirs = if changes.is_empty() {
            BTreeSet::new()
        } else {
            processes::dirs_of_open_files()
        };
        let describe = |(path, change): (&PathBuf, &FileChange)| DamagedFile {
            path: path.to_string_lossy().into(),
            change: change.clone(),
            is_by_open_file: path.parent().is_some_and(|dir| open_dirs.contains(dir)),
        };
        changes
            .iter()
            .filter(|(path, _)| is_top(path))
            .take(MAX_REPORTED)
            .map(describe)
            .collect()
    }

    /// Where the lower layers have the path, if they still showed there when the watch began.
    fn lower(&self, layer: &Layer, inner: &Path) -> Option<PathBuf> {
        let was_hidden = layer
            .seen_as
            .join(inner)
            .ancestors()
            .any(|path| self.hidden.contains(path));
        layer
            .lower
            .as_ref()
            .filter(|_| !was_hidden)
            .map(|lower| lower.join(inner))
    }

    /// What a directory held before it was removed and made anew. No mark is left for each of those files.
    fn lost_beneath(&self, layer: &Layer, inner: &Path) -> Vec<PathBuf> {
        let upper = layer.upper.join(inner);
        let is_new = upper.is_dir()
            && inner
                .ancestors()
                .any(|dir| is_opaque(&layer.upper.join(dir)));
        let Some(lower) = self.lower(layer, inner).filter(|_| is_new) else {
            return Vec::new();
        };
        let names = fs::read_dir(lower)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| inner.join(entry.file_name()));
        let is_lost = |inner: &PathBuf| {
            self.lower(layer, inner).is_some() && Version::of(&layer.upper.join(inner)).is_none()
        };
        names
            .filter(is_lost)
            .map(|inner| layer.seen_as.join(inner))
            .collect()
    }
}
