//! The namespace owner's private tmpfs, from which sandboxes are put together.

use std::path::{Path, PathBuf};

/// It is mounted over /sys, which always exists and which no sandbox takes from the host,
/// so nothing has to be created on the host.
pub const ROOT: &str = "/sys";

/// The lower layer of a tree that takes nothing from the host.
pub const EMPTY: &str = "empty";
/// Each sandbox mounts a tmpfs of its own here.
pub const SANDBOX: &str = "case";
/// Has a directory for each named volume, which outlasts the sandbox that wrote it.
pub const VOLUMES: &str = "disks";
/// What sandboxes see as [`SHARED_DIR`](crate::SHARED_DIR).
pub const SHARED: &str = "shared";
/// Has a file for each kernel resource that has yet to be released.
pub const CLEANUP: &str = "cleanup";
/// The namespace owner's own control group.
pub const CGROUP: &str = "cgroup";
/// A copy of this program, if its own file cannot be used.
pub const OCFKIT_COPY: &str = "ocfkit";

pub fn path(name: &str) -> PathBuf {
    Path::new(ROOT).join(name)
}

pub fn volume(name: &str) -> PathBuf {
    path(VOLUMES).join(name)
}
