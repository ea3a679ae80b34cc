//! The kinds of mount that a sandbox is put together from.

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags, UnmountFlags};

/// For a file system that has neither programs nor devices.
pub const DATA_ONLY: MountFlags = MountFlags::NOSUID
    .union(MountFlags::NODEV)
    .union(MountFlags::NOEXEC);

pub fn mount_tmpfs(target: &Path, mode: u32) -> Result<()> {
    let options = CString::new(format!("mode={mode:o},size=25%"))?;
    mount::mount(
        "tmpfs",
        target,
        "tmpfs",
        MountFlags::NODEV,
        options.as_c_str(),
    )
    .context("mounting tmpfs")
}

pub fn mount_proc(target: &Path) -> Result<()> {
    mount::mount("proc", target, "proc", DATA_ONLY, None).context("mounting /proc")
}

pub fn bind_read_only(source: &Path, target: &Path) -> Result<()> {
    bind_restricted(source, target, MountFlags::RDONLY | MountFlags::NODEV)
}

/// If the restrictions cannot be applied, nothing stays mounted.
pub fn bind_restricted(source: &Path, target: &Path, restrictions: MountFlags) -> Result<()> {
    mount::mount_bind(source, target).with_context(|| format!("binding {}", source.display()))?;
    // A user namespace may not clear restrictions that the host's mount has.
    let inherited = rustix::fs::statvfs(target)?.f_flag
        & (StatVfsMountFlags::NOSUID | StatVfsMountFlags::NOEXEC);
    let inherited = MountFlags::from_bits_retain(inherited.bits() as u32);
    let remounted = mount::mount_remount(target, inherited | MountFlags::BIND | restrictions, "");
    if remounted.is_err() {
        mount::unmount(target, UnmountFlags::DETACH)?;
    }
    remounted.with_context(|| format!("making {} read-only", source.display()))
}
