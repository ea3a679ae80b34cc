//! The server's processes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::file_io::readable_entries;
use crate::local_node::LocalNode;

/// The note with the [`identity`] of the directory that the server was started in.
pub const DATA_DIR_NOTE: &str = "data-directory";
/// The note that a stop leaves if it cannot remove the pid file, as on a read-only volume.
pub const STALE_PID_NOTE: &str = "stale-pid-file";

/// What postmaster.pid says of a server that is really there.
pub struct Postmaster {
    pub pid: i32,
    pub port: Option<u16>,
    pub socket_dir: String,
    /// `starting`, `ready`, `standby` or `stopping`.
    pub status: String,
    pub is_suspended: bool,
}

impl Postmaster {
    pub fn is_ready(&self) -> bool {
        self.status == "ready" && !self.is_suspended
    }
}

pub fn pid_file(local: LocalNode) -> PathBuf {
    local.data_dir().join("postmaster.pid")
}

/// Whether the server has left a pid file that no stop has dealt with.
pub fn has_left_pid_file(local: LocalNode) -> bool {
    pid_file(local).exists()
        && !local
            .state_file(STALE_PID_NOTE)
            .is_ok_and(|note| note.exists())
}

/// The device and inode of a directory.
pub fn identity(dir: &Path) -> Option<String> {
    fs::metadata(dir)
        .ok()
        .map(|metadata| format!("{} {}", metadata.dev(), metadata.ino()))
}

/// Whether a process works in the data directory, also if that has since been moved, removed or
/// unmounted.
fn works_in_data_dir(local: LocalNode, pid: i32) -> bool {
    let cwd = PathBuf::from(format!("/proc/{pid}/cwd"));
    let Some(own) = identity(&cwd) else {
        // A file system that has failed tells only its paths.
        return fs::read_link(cwd).is_ok_and(|path| path == local.data_dir());
    };
    let is_noted = || {
        local
            .state_file(DATA_DIR_NOTE)
            .is_ok_and(|note| fs::read_to_string(note).is_ok_and(|noted| noted == own))
    };
    identity(local.data_dir()).is_some_and(|data| data == own) || is_noted()
}

/// The state letter of a process, if it belongs to this server.
pub fn state(local: LocalNode, pid: i32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, rest) = stat
        .split_once(" (postgres) ")
        .or_else(|| stat.split_once(" (postmaster) "))?;
    rest.chars()
        .next()
        .filter(|_| works_in_data_dir(local, pid))
}

fn pids() -> impl Iterator<Item = i32> {
    readable_entries(Path::new("/proc"))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn server_pids(local: LocalNode) -> Vec<i32> {
    pids().filter(|&pid| state(local, pid).is_some()).collect()
}

pub fn title(pid: i32) -> String {
    let title = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&title)
        .trim_end_matches(['\0', ' '])
        .into()
}

/// The server's process of this kind, such as `startup`. A cluster_name may stand before that.
pub fn auxiliary(local: LocalNode, kind: &str) -> Option<i32> {
    let is_of_kind = |pid: &i32| {
        title(*pid)
            .split(": ")
            .skip(1)
            .take(2)
            .any(|part| part.split(' ').next() == Some(kind))
    };
    server_pids(local).into_iter().find(is_of_kind)
}

pub fn has_child(parent: i32) -> bool {
    let parent_of = |pid: i32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    pids().any(|pid| parent_of(pid) == Some(parent))
}

pub fn postmaster(local: LocalNode) -> Option<Postmaster> {
    let text = fs::read_to_string(pid_file(local)).ok()?;
    let line = |number: usize| text.lines().nth(number - 1).unwrap_or_default().trim();
    let pid = line(1).parse().ok()?;
    Some(Postmaster {
        pid,
        is_suspended: state(local, pid)? == 'T',
        port: line(4).parse().ok(),
        socket_dir: line(5).into(),
        status: line(8).into(),
    })
}
