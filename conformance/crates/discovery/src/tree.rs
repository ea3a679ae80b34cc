//! The kind of directory tree that an agent lies in.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ocfkit_ocf::DEFAULT_ROOT;
use walkdir::DirEntry;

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
/// The top of an unpacked release is looked for in this many directories, from the agent's own
/// upwards.
const MAX_DEPTH_IN_TARBALL: usize = 4;
const STICKY_BIT: u32 = 0o1000;

/// The tree that an agent belongs to, with its top directory.
#[derive(Clone, PartialEq)]
pub enum Tree {
    /// The host's own `/usr/lib/ocf`, or a directory of no project.
    Host,
    /// The `DESTDIR` of `make install`, or the contents of a package.
    Staging(PathBuf),
    /// A checkout or an unpacked release.
    Source(PathBuf),
}

impl Tree {
    /// Finds the tree that a directory belongs to.
    pub fn detect(dir: &Path) -> Self {
        let Ok(dir) = dir.canonicalize() else {
            return Self::Host;
        };
        if let Some(top) = find_installation_top(&dir)
            && !is_repository(top)
        {
            return if top == Path::new("/") {
                Self::Host
            } else {
                Self::Staging(top.into())
            };
        }
        match find_source_top(&dir) {
            Some(top) => Self::Source(top.into()),
            None => Self::Host,
        }
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Self::Source(_))
    }
}

/// The `TOP` of a path beneath `TOP/usr/lib/ocf`.
fn find_installation_top(dir: &Path) -> Option<&Path> {
    let relative_root = DEFAULT_ROOT.trim_start_matches('/');
    let ocf_root = dir.ancestors().find(|dir| dir.ends_with(relative_root))?;
    ocf_root.ancestors().nth(3)
}

/// The nearest repository, or else the highest directory nearby that has a build file.
fn find_source_top(dir: &Path) -> Option<&Path> {
    // Anyone can put a Makefile into a directory such as /tmp.
    let candidates = dir
        .ancestors()
        .take_while(|dir| dir.parent().is_some() && !is_sticky(dir));
    if let Some(repository) = candidates.clone().find(|dir| is_repository(dir)) {
        return Some(repository);
    }
    candidates
        .take(MAX_DEPTH_IN_TARBALL)
        .filter(|dir| has_build_file(dir))
        .last()
}

fn is_sticky(dir: &Path) -> bool {
    dir.metadata()
        .is_ok_and(|stat| stat.mode() & STICKY_BIT != 0)
}

fn has_build_file(dir: &Path) -> bool {
    BUILD_FILES.iter().any(|name| dir.join(name).exists())
}

pub fn is_repository(dir: &Path) -> bool {
    REPOSITORY_DIRS.iter().any(|name| dir.join(name).exists())
}

/// Whether a walk leaves it out: it is hidden, or a build tool has marked it as its cache.
pub fn is_ignored(entry: &DirEntry) -> bool {
    if entry.depth() == 0 {
        return false;
    }
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    is_hidden || (entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists())
}

/// Whether it lies in `resource.d/PROVIDER`. Pacemaker offers every program there as an agent.
pub fn is_in_provider_dir(path: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let grandparent = path.ancestors().nth(2);
    grandparent.is_some_and(|dir| dir.ends_with("resource.d"))
}
