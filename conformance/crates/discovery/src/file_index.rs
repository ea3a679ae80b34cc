//! Finds the files of a source tree by name. Each tree is listed once, however many agents it has.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use walkdir::WalkDir;

use crate::{template, tree};

/// Of a larger tree, only this many files are listed.
const MAX_FILES: usize = 200_000;

/// The files of a source tree, by the name that they are installed under.
type FileIndex = HashMap<String, Vec<PathBuf>>;

/// The indexes made so far, by the top of their tree.
fn lock_indexes() -> MutexGuard<'static, HashMap<PathBuf, FileIndex>> {
    static INDEXES: LazyLock<Mutex<HashMap<PathBuf, FileIndex>>> = LazyLock::new(Mutex::default);
    INDEXES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the trees listed anew, for when files may have been added.
pub fn forget_listings() {
    lock_indexes().clear();
}

/// The files of a source tree that are installed under this name.
pub fn find_files(top: &Path, name: &str) -> Vec<PathBuf> {
    let mut indexes = lock_indexes();
    let index = indexes
        .entry(top.into())
        .or_insert_with(|| build_index(top));
    let mut paths = index.get(name).cloned().unwrap_or_default();
    paths.retain(|path| path.is_file());
    paths
}

fn build_index(top: &Path) -> FileIndex {
    let entries = WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !tree::is_ignored(entry));
    let mut index = FileIndex::new();
    for entry in entries.flatten().take(MAX_FILES) {
        let name = template::installed_name(entry.path());
        index.entry(name).or_default().push(entry.into_path());
    }
    index
}
