//! /dev, /proc and /sys, without the parts through which an accident would reach the host.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};
use rustix::mount::{self, MountFlags};

use crate::files::make_dir;
use crate::mounting::{DATA_ONLY, bind_read_only, bind_restricted, mount_proc, mount_tmpfs};

/// Each with its major and minor number.
const HARMLESS_DEVICES: [(&str, u32, u32); 6] = [
    ("null", 1, 3),
    ("zero", 1, 5),
    ("full", 1, 7),
    ("random", 1, 8),
    ("urandom", 1, 9),
    ("tty", 5, 0),
];
/// The entries of /proc that change the host's kernel.
const READ_ONLY_IN_PROC: [&str; 7] = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];

/// For a sandbox on the host's kernel.
pub fn mount_restricted(root: &Path) -> Result<()> {
    let dev = root.join("dev");
    let proc = root.join("proc");
    let sys = root.join("sys");
    for dir in [&dev, &proc, &sys] {
        fs::create_dir_all(dir)?;
    }
    mount_minimal_dev(&dev)?;
    mount_terminals_and_proc(root)?;
    protect_proc(&proc)?;
    // Containers that mask parts of /sys forbid a new one; it then stays empty.
    let _ = mount::mount("sysfs", &sys, "sysfs", DATA_ONLY | MountFlags::RDONLY, None);
    Ok(())
}

/// For a sandbox in a guest. The kernel is its own, so nothing is held back.
pub fn mount_unrestricted(root: &Path) -> Result<()> {
    mount::mount_bind("/dev", root.join("dev")).context("mounting /dev")?;
    mount_tmpfs(&root.join("dev/shm"), 0o1777)?;
    mount_terminals_and_proc(root)?;
    mount::mount("sysfs", root.join("sys"), "sysfs", DATA_ONLY, None).context("mounting /sys")
}

fn mount_minimal_dev(dev: &Path) -> Result<()> {
    mount::mount(
        "tmpfs",
        dev,
        "tmpfs",
        MountFlags::NOSUID,
        c"mode=755,size=25%",
    )
    .context("mounting /dev")?;
    for (name, major, minor) in HARMLESS_DEVICES {
        let node = dev.join(name);
        let made = mknodat(
            CWD,
            &node,
            FileType::CharacterDevice,
            Mode::from_raw_mode(0o666),
            makedev(major, minor),
        );
        // A user namespace cannot make devices. On a read-only mount the host's work, but keep
        // their owner and mode.
        if made.is_err() {
            fs::write(&node, "")?;
            bind_restricted(&Path::new("/dev").join(name), &node, MountFlags::RDONLY)?;
        }
    }
    add_dirs_and_links(dev)?;
    Ok(symlink("pts/ptmx", dev.join("ptmx"))?)
}

/// Adds the usual entries of /dev that are no devices.
pub fn add_dirs_and_links(dev: &Path) -> Result<()> {
    make_dir(&dev.join("shm"), 0o1777)?;
    make_dir(&dev.join("pts"), 0o755)?;
    symlink("/proc/self/fd", dev.join("fd"))?;
    symlink("fd/0", dev.join("stdin"))?;
    symlink("fd/1", dev.join("stdout"))?;
    symlink("fd/2", dev.join("stderr"))?;
    Ok(())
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

fn protect_proc(proc: &Path) -> Result<()> {
    for name in READ_ONLY_IN_PROC {
        let path = proc.join(name);
        if path.exists() {
            bind_read_only(&path, &path)?;
        }
    }
    // Network settings belong to the sandbox's own namespace, so they stay writable.
    let net = proc.join("sys/net");
    mount::mount_bind(&net, &net)?;
    Ok(mount::mount_remount(
        &net,
        MountFlags::BIND | DATA_ONLY,
        "",
    )?)
}
