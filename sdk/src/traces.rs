//! Signs of a service that the agent cannot observe, at the paths that identify its resource.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::process::{self, Process};

/// Describes the first sign, if there is any.
///
/// A directory is none by itself, since data outlasts its service.
pub fn find(paths: &[PathBuf]) -> Option<String> {
    let is_file = |path: &&PathBuf| path.metadata().is_ok_and(|facts| !facts.is_dir());
    if let Some(file) = paths.iter().find(is_file) {
        return Some(format!("{} exists", file.display()));
    }
    let callers = callers();
    let others = process::family(|_| true)
        .into_iter()
        .filter(|process| !callers.contains(process));
    for process in others {
        let used = paths_in_use(&process);
        if let Some(path) = paths.iter().find(|path| is_among(path, &used)) {
            return Some(format!("process {} uses {}", process.pid, path.display()));
        }
    }
    None
}

/// The agent and its ancestors, whose arguments may name any parameter.
fn callers() -> Vec<Process> {
    let agent = Process::find(std::process::id().cast_signed());
    std::iter::successors(agent, |process| Process::find(process.parent)).collect()
}

/// The kernel names open files by their real paths.
fn is_among(path: &Path, used: &[PathBuf]) -> bool {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    used.iter()
        .any(|other| other.starts_with(path) || other.starts_with(&real))
}

/// Its working directory, its program, its open files and its arguments.
fn paths_in_use(process: &Process) -> Vec<PathBuf> {
    let dir = PathBuf::from(format!("/proc/{}", process.pid));
    let descriptors = fs::read_dir(dir.join("fd"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let links = descriptors.chain([dir.join("cwd"), dir.join("exe")]);
    let targets = links
        .filter_map(|link| fs::read_link(link).ok())
        .map(without_deletion_mark);

    let command_line = fs::read(dir.join("cmdline")).unwrap_or_default();
    let words = command_line.split(|byte| b"\0=".contains(byte));
    targets
        .chain(words.map(|word| OsStr::from_bytes(word).into()))
        .collect()
}

fn without_deletion_mark(target: PathBuf) -> PathBuf {
    match target.as_os_str().as_bytes().strip_suffix(b" (deleted)") {
        Some(path) => OsStr::from_bytes(path).into(),
        None => target,
    }
}
