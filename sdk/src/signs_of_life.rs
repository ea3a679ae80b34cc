//! Signs of a service that the agent cannot observe, at the paths that identify its resource.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::process::{self, DELETED_SUFFIX, Process};

/// Describes the first sign, if there is any.
///
/// A directory is none by itself, since data outlasts its service.
pub fn find(paths: &[PathBuf]) -> Option<String> {
    let is_file = |path: &&PathBuf| path.metadata().is_ok_and(|metadata| !metadata.is_dir());
    if let Some(file) = paths.iter().find(is_file) {
        return Some(format!("its unique path {} exists", file.display()));
    }
    let callers = find_callers();
    for process in process::list_others() {
        if callers.contains(&process) {
            continue;
        }
        let used = paths_in_use(&process);
        if let Some(path) = paths.iter().find(|path| is_in_use(path, &used)) {
            return Some(format!("process {} uses {}", process.pid, path.display()));
        }
    }
    None
}

/// The agent and its ancestors, whose arguments may name any parameter.
fn find_callers() -> Vec<Process> {
    std::iter::successors(Process::current(), |process| Process::find(process.parent)).collect()
}

/// The kernel names open files by their real paths.
fn is_in_use(path: &Path, used: &[PathBuf]) -> bool {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    used.iter()
        .any(|other| other.starts_with(path) || other.starts_with(&real))
}

/// Its working directory, its program, its open files and its arguments.
fn paths_in_use(process: &Process) -> Vec<PathBuf> {
    let mut links = vec![process.proc_path("cwd"), process.proc_path("exe")];
    if let Ok(descriptors) = fs::read_dir(process.proc_path("fd")) {
        links.extend(descriptors.flatten().map(|entry| entry.path()));
    }
    let mut paths: Vec<PathBuf> = links
        .iter()
        .filter_map(|link| fs::read_link(link).ok())
        .map(without_deletion_mark)
        .collect();

    // An option may have its path after an equals sign.
    for arg in process.args() {
        for word in arg.as_bytes().split(|&byte| byte == b'=') {
            paths.push(OsStr::from_bytes(word).into());
        }
    }
    paths
}

fn without_deletion_mark(target: PathBuf) -> PathBuf {
    match target.as_os_str().as_bytes().strip_suffix(DELETED_SUFFIX) {
        Some(path) => OsStr::from_bytes(path).into(),
        None => target,
    }
}
