//! A registry of the kernel resources that outlive a sandbox's namespaces.
//!
//! The namespace owner outlives ocfkit to release them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::files::readable_entries;
use crate::staging;
use crate::sys::block;

#[derive(Serialize, Deserialize)]
pub enum KernelResource {
    LoopDevice { index: u32 },
    Cgroup(PathBuf),
}

/// A lock on the registry, which is held until this is dropped.
pub struct RegistryLock {
    _dir: File,
}

impl RegistryLock {
    /// Taken before a resource is made, so that the namespace owner kills no sandbox until that is
    /// registered.
    pub fn shared() -> Result<Self> {
        Self::acquire(FlockOperation::LockShared)
    }

    /// Waits for all who are making a resource, and keeps all others from beginning.
    pub fn exclusive() -> Result<Self> {
        Self::acquire(FlockOperation::LockExclusive)
    }

    fn acquire(operation: FlockOperation) -> Result<Self> {
        let dir = File::open(registry_dir())?;
        flock(&dir, operation)?;
        Ok(Self { _dir: dir })
    }

    /// The resource must be in use already, or it might be released at once.
    pub fn register(self, resource: &KernelResource) -> Result<()> {
        let (file, _) = NamedTempFile::new_in(registry_dir())?.keep()?;
        Ok(serde_json::to_writer(file, resource)?)
    }
}

fn registry_dir() -> PathBuf {
    staging::path(staging::CLEANUP)
}

impl KernelResource {
    fn load(entry: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(entry).ok()?).ok()
    }

    /// Returns whether it is gone. One that is in use stays.
    fn try_release(&self) -> bool {
        match self {
            Self::LoopDevice { index } => {
                matches!(block::remove_loop(*index), Ok(()) | Err(Errno::NODEV))
            }
            Self::Cgroup(cgroup) => {
                remove_cgroup_if_empty(cgroup);
                !cgroup.exists()
            }
        }
    }
}

fn remove_cgroup_if_empty(cgroup: &Path) {
    let events = fs::read_to_string(cgroup.join("cgroup.events")).unwrap_or_default();
    if !events.contains("populated 0") {
        return;
    }
    for entry in WalkDir::new(cgroup)
        .contents_first(true)
        .into_iter()
        .flatten()
    {
        if entry.file_type().is_dir() {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// Releases each resource that is not in use, and returns whether that was all of them.
pub fn release_unused() -> bool {
    let mut are_all_released = true;
    for entry in readable_entries(registry_dir()) {
        let entry = entry.path();
        let is_released =
            KernelResource::load(&entry).is_some_and(|resource| resource.try_release());
        if !is_released || fs::remove_file(&entry).is_err() {
            are_all_released = false;
        }
    }
    are_all_released
}
