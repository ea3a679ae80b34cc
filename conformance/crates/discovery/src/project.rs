//! The kind of tree that an agent lies in.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::text::pattern;
use regex_lite::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::template;

const REPOSITORY_DIRS: [&str; 3] = [".git", ".hg", ".svn"];
const BUILD_FILES: [&str; 8] = [
    "Makefile",
    "Makefile.am",
    "configure.ac",
    "meson.build",
    "CMakeLists.txt",
    "Build.PL",
    "setup.py",
    "debian",
];
/// The top of an unpacked release is looked for in this many directories, from the agent's own upwards.
const MAX_DEPTH_IN_TARBALL: usize = 4;
/// A library is looked for among this many files of a source tree.
const MAX_FILES: usize = 200_000;
const STICKY: u32 = 0o1000;

#[derive(Clone, PartialEq)]
pub enum Home {
    /// The host's own `/usr/lib/ocf`, or a directory of no project.
    Host,
    /// The `DESTDIR` of `make install`, or the contents of a package.
    Staging(PathBuf),
    /// The top of a checkout or an unpacked release.
    Source(PathBuf),
}

impl Home {
    /// The tree that a directory belongs to.
    pub fn of(dir: &Path) -> Self {
        let Ok(path) = dir.canonicalize() else {
            return Self::Host;
        };
        let ocf_root = path
            .ancestors()
            .find(|dir| dir.ends_with(DEFAULT_ROOT.trim_start_matches('/')));
        if let Some(top) = ocf_root
            .and_then(|root| root.ancestors().nth(3))
            .filter(|top| !is_repository(top))
        {
            return if top.parent().is_none() {
                Self::Host
            } else {
                Self::Staging(top.into())
            };
        }
        // Anyone can put a Makefile into a directory such as /tmp.
        let is_shared = |dir: &Path| dir.metadata().is_ok_and(|facts| facts.mode() & STICKY != 0);
        let above = || {
            path.ancestors()
                .take_while(|dir| dir.parent().is_some() && !is_shared(dir))
        };
        let has_build_file = |dir: &&Path| BUILD_FILES.iter().any(|name| dir.join(name).exists());
        let repository = above().find(|dir| is_repository(dir));
        let top = repository.or_else(|| {
            above()
                .take(MAX_DEPTH_IN_TARBALL)
                .filter(has_build_file)
                .last()
        });
        top.map_or(Self::Host, |top| Self::Source(top.into()))
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Self::Source(_))
    }
}

pub fn is_repository(dir: &Path) -> bool {
    REPOSITORY_DIRS.iter().any(|name| dir.join(name).exists())
}

/// Whether a walk leaves it out: it is hidden, or a build tool has marked it as its cache.
pub fn is_ignored(entry: &DirEntry) -> bool {
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    entry.depth() > 0
        && (is_hidden || (entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists()))
}

/// The files of a source tree, by the name that they are installed under.
type Index = HashMap<String, Vec<PathBuf>>;

/// Each tree is listed once, however many agents it has.
static INDEXES: LazyLock<Mutex<HashMap<PathBuf, Arc<Index>>>> = LazyLock::new(Mutex::default);

/// Has the trees listed anew, for when files may have been added.
pub fn forget_listings() {
    INDEXES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clear();
}

/// The files of a source tree that are installed under this name.
pub fn files_named(top: &Path, name: &str) -> Vec<PathBuf> {
    let list = || {
        let mut index = Index::new();
        let entries = WalkDir::new(top)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_ignored(entry));
        for entry in entries.flatten().take(MAX_FILES) {
            index
                .entry(template::installed_name(entry.path()))
                .or_default()
                .push(entry.into_path());
        }
        Arc::new(index)
    };
    let index = INDEXES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(top.into())
        .or_insert_with(list)
        .clone();
    index
        .get(name)
        .into_iter()
        .flatten()
        .filter(|path| path.is_file())
        .cloned()
        .collect()
}

/// Whether a failed call complains of a file, a module or a value that building and installing would have brought.
pub fn is_unmet_dependency(complaint: &str) -> bool {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"No such file|: \.: .*(annot|n't) open|No module named|Can't locate \S+ in @INC|cannot load such file",
        )
    });
    MISSING.is_match(complaint) || template::has_placeholder(complaint)
}
