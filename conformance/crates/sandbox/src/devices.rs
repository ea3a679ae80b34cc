//! /dev, /proc and /sys, without the parts through which an accident would reach the host.

use std::ffi::CString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, StatVfsMountFlags, makedev, mknodat};
use rustix::mount::{self, MountFlags};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

use crate::files::make_dir;

const INERT: MountFlags = MountFlags::NOSUID
    .union(MountFlags::NODEV)
    .union(MountFlags::NOEXEC);

const NODES: [(&str, u32, u32); 6] = [
    ("null", 1, 3),
    ("zero", 1, 5),
    ("full", 1, 7),
    ("random", 1, 8),
    ("urandom", 1, 9),
    ("tty", 5, 0),
];

pub fn tmpfs(target: &Path, mode: u32) -> Result<()> {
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
    mount::mount("proc", target, "proc", INERT, None).context("mounting /proc")
}

pub fn bind_read_only(source: &Path, target: &Path) -> Result<()> {
    bind(source, target, MountFlags::RDONLY | MountFlags::NODEV)
}

fn bind(source: &Path, target: &Path, restrictions: MountFlags) -> Result<()> {
    mount::mount_bind(source, target).with_context(|| format!("binding {}", source.display()))?;
    // A user namespace may not clear restrictions that the host's mount has.
    let inherited = rustix::fs::statvfs(target)?.f_flag
        & (StatVfsMountFlags::NOSUID | StatVfsMountFlags::NOEXEC);
    let flags = MountFlags::from_bits_retain(inherited.bits() as u32);
    let result = mount::mount_remount(target, flags | MountFlags::BIND | restrictions, "");
    if result.is_err() {
        mount::unmount(target, mount::UnmountFlags::DETACH)?;
    }
    result.with_context(|| format!("making {} read-only", source.display()))
}

/// Adds what is no device.
pub fn complete_dev(dev: &Path) -> Result<()> {
    make_dir(&dev.join("shm"), 0o1777)?;
    make_dir(&dev.join("pts"), 0o755)?;
    let links = [
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ];
    Ok(links
        .iter()
        .try_for_each(|(name, to)| symlink(to, dev.join(name)))?)
}

fn mount_terminals_and_proc(root: &Path) -> Result<()> {
    mount::mount(
        "devpts",
        root.join("dev/pts"),
        "devpts",
        MountFlags::NOSUID,
        c"ptmxmode=666",
    )
    .context("/dev/pts")?;
    mount_proc(&root.join("proc"))?;
    // Large pids cannot be mistaken for the other numbers that agents write to files.
    let _ = fs::write(root.join("proc/sys/kernel/ns_last_pid"), "20000");
    Ok(())
}

/// The kernel is the sandbox's own, so nothing is held back.
pub fn furnish_for_guest(root: &Path) -> Result<()> {
    mount::mount_bind("/dev", root.join("dev")).context("mounting /dev")?;
    tmpfs(&root.join("dev/shm"), 0o1777)?;
    mount_terminals_and_proc(root)?;
    mount::mount("sysfs", root.join("sys"), "sysfs", INERT, None).context("mounting /sys")
}

pub fn furnish(root: &Path) -> Result<()> {
    let [dev, proc, sys] = ["dev", "proc", "sys"].map(|name| root.join(name));
    for dir in [&dev, &proc, &sys] {
        fs::create_dir_all(dir)?;
    }

    mount::mount(
        "tmpfs",
        &dev,
        "tmpfs",
        MountFlags::NOSUID,
        c"mode=755,size=25%",
    )
    .context("mounting /dev")?;
    for (name, major, minor) in NODES {
        let node = dev.join(name);
        let made = mknodat(
            CWD,
            &node,
            FileType::CharacterDevice,
            Mode::from_raw_mode(0o666),
            makedev(major, minor),
        );
        // A user namespace cannot make devices. On a read-only mount the host's work, but keep their owner and mode.
        if made.is_err() {
            fs::write(&node, "")?;
            bind(&Path::new("/dev").join(name), &node, MountFlags::RDONLY)?;
        }
    }
    complete_dev(&dev)?;
    symlink("pts/ptmx", dev.join("ptmx"))?;
    mount_terminals_and_proc(root)?;
    for path in
        ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"].map(|name| proc.join(name))
    {
        if path.exists() {
            bind_read_only(&path, &path)?;
        }
    }
    // Network settings belong to the sandbox's own namespace.
    let net = proc.join("sys/net");
    mount::mount_bind(&net, &net)?;
    mount::mount_remount(&net, MountFlags::BIND | INERT, "")?;

    // Containers that mask parts of /sys forbid a new one; it then stays empty.
    let _ = mount::mount("sysfs", &sys, "sysfs", INERT | MountFlags::RDONLY, None);
    Ok(())
}

pub fn drop_dangerous_capabilities(has_own_kernel: bool) -> Result<()> {
    use CapabilitySet as Can;
    let over_the_kernel = [
        Can::SYS_MODULE,
        Can::SYS_RAWIO,
        Can::MKNOD,
        Can::SYSLOG,
        Can::WAKE_ALARM,
    ];
    for capability in over_the_kernel
        .into_iter()
        .filter(|_| !has_own_kernel)
        .chain([Can::SYS_BOOT, Can::SYS_TIME])
    {
        remove_capability_from_bounding_set(capability).context("dropping capabilities")?;
    }
    Ok(())
}
