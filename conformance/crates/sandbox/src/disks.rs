//! Scratch block devices, which the kernel frees when their sandbox ends, however it ends.
//!
//! Each is a loop device on a second one, on a sparse file in memory. Once the lower one has shrunk
//! to nothing, the upper one keeps its size and gives real I/O errors.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use procfs::MountEntry;
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

use crate::cleanup::{KernelResource, RegistryLock};
use crate::equipment::{DiskFault, DiskSize, disk_path};
use crate::files::{self, make_dir, under_root};
use crate::mounting::{bind_read_only, mount_tmpfs};
use crate::sys::block::{self, BackingRange};

/// Blank space at each end of the lower device, so that no scan finds the upper one's signatures on
/// it.
const MARGIN: u64 = 2 << 20;
const LOOP_MAJOR: u32 = 7;
const LOOP_ATTEMPTS: usize = 5;

struct LoopDevice {
    file: File,
    /// The kernel's name for it, such as `loop3`.
    name: String,
    minor: u32,
}

impl LoopDevice {
    /// Between the making of a device and its set-up, another program can take it for a free one,
    /// so this retries.
    fn create(root: &Path, backing: &File, range: BackingRange) -> Result<Self> {
        for _ in 1..LOOP_ATTEMPTS {
            if let Ok(device) = Self::try_create(root, backing, range) {
                return Ok(device);
            }
        }
        Self::try_create(root, backing, range)
    }

    /// A device of our own, not a free one of the host's, since one that was made read-only would
    /// stay so.
    fn try_create(root: &Path, backing: &File, range: BackingRange) -> Result<Self> {
        let registry = RegistryLock::shared()?;
        let index = block::add_loop().context("adding a loop device")?;
        let name = format!("loop{index}");
        let minor = read_minor(root, &name).unwrap_or(index);
        let node = root.join("dev").join(&name);
        let mode = Mode::from_raw_mode(0o660);
        // A guest's /dev has it already.
        let is_node_ours = mknodat(
            CWD,
            &node,
            FileType::BlockDevice,
            mode,
            makedev(LOOP_MAJOR, minor),
        )
        .is_ok();
        let opened = File::options().read(true).write(true).open(&node);
        registry.register(&KernelResource::LoopDevice { index })?;
        let attached = opened.and_then(|file| {
            block::attach(&file, backing, range)?;
            Ok(file)
        });
        if attached.is_err() && is_node_ours {
            // It may be another program's device, which the agent must not see.
            fs::remove_file(&node)?;
        }
        let file = attached.with_context(|| format!("setting up /dev/{name}"))?;
        Ok(Self { file, name, minor })
    }
}

fn read_minor(root: &Path, device_name: &str) -> Option<u32> {
    let numbers = fs::read_to_string(root.join("sys/block").join(device_name).join("dev")).ok()?;
    let (_major, minor) = numbers.trim().split_once(':')?;
    minor.parse().ok()
}

/// One scratch disk. Programs see only its upper device.
pub struct Disk {
    number: usize,
    size: DiskSize,
    image: File,
    lower: LoopDevice,
    upper: LoopDevice,
}

impl Disk {
    /// Its image lies in `volume`, and begins as a copy of the one in `base_volume` if there is
    /// one.
    pub fn attach(
        root: &Path,
        number: usize,
        size: DiskSize,
        volume: &Path,
        base_volume: Option<&Path>,
    ) -> Result<Self> {
        let image = open_image(number, volume, base_volume)?;
        image.set_len(size.bytes() + 2 * MARGIN)?;
        let lower = LoopDevice::create(root, &image, BackingRange::Whole)?;
        let within_margins = BackingRange::Direct {
            offset: MARGIN,
            size: size.bytes(),
        };
        let upper = LoopDevice::create(root, &lower.file, within_margins)?;
        let dev = root.join("dev");
        fs::remove_file(dev.join(&lower.name))?;
        let link = under_root(root, disk_path(number).as_ref());
        make_dir(link.parent().unwrap_or(&dev), 0o755)?;
        symlink(Path::new("../..").join(&upper.name), link)?;
        Ok(Self {
            number,
            size,
            image,
            lower,
            upper,
        })
    }

    /// Whether this block device, by the kernel's name, is part of it.
    pub fn includes_device(&self, name: &str) -> bool {
        self.lower.name == name || self.upper.name == name
    }

    /// Whether a file system on it is set to halt the kernel at an error.
    pub fn would_panic(&self) -> Result<bool> {
        let partition_prefix = format!("{}p", self.upper.name);
        for mount in procfs::mounts()? {
            let source = Path::new(&mount.fs_spec).canonicalize().unwrap_or_default();
            let device = source.file_name().unwrap_or_default().to_string_lossy();
            let is_on_this_disk =
                device == self.upper.name || device.starts_with(&partition_prefix);
            if is_on_this_disk && panics_on_error(&mount, &device) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn inject(&self, fault: DiskFault) -> Result<()> {
        if fault == DiskFault::ReadOnly {
            return Ok(block::set_read_only(&self.upper.file)?);
        }
        self.image.set_len(0)?;
        block::update_size(&self.lower.file)?;
        // Or a write would be told that there is no room.
        block::set_read_only(&self.lower.file)?;
        block::drop_cache(&self.upper.file)?;
        if fault == DiskFault::Absent {
            block::update_size(&self.upper.file)?;
            files::remove(disk_path(self.number).as_ref())?;
            files::remove(&Path::new("/dev").join(&self.upper.name))?;
        }
        Ok(())
    }
}

fn open_image(number: usize, volume: &Path, base_volume: Option<&Path>) -> Result<File> {
    let name = format!("disk{number}");
    let image = volume.join(&name);
    if let Some(original) = base_volume.map(|base| base.join(&name))
        && original.exists()
    {
        let status = Command::new("/bin/cp")
            .arg("--sparse=always")
            .args([&original, &image])
            .status()?;
        ensure!(status.success(), "cannot copy disk {number}");
    }
    Ok(File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(image)?)
}

fn panics_on_error(mount: &MountEntry, device: &str) -> bool {
    // What ext4 has from its superblock is not among the options of the mount.
    match fs::read_to_string(format!("/proc/fs/ext4/{device}/options")) {
        Ok(options) => options.contains("=panic"),
        Err(_) => mount
            .fs_mntops
            .values()
            .flatten()
            .any(|value| value == "panic"),
    }
}

/// Leaves only these disks in the lists that `lsblk` and `blkid` read. `scratch_dir` takes the new
/// lists.
pub fn hide_others(root: &Path, disks: &[Disk], scratch_dir: &Path) -> Result<()> {
    let mut names = Vec::new();
    let mut numbers = Vec::new();
    let mut partitions = String::from("major minor  #blocks  name\n\n");
    for disk in disks {
        let LoopDevice { name, minor, .. } = &disk.upper;
        let blocks = disk.size.bytes() >> 10;
        names.push(name.clone());
        numbers.push(format!("{LOOP_MAJOR}:{minor}"));
        partitions += &format!("{LOOP_MAJOR:4} {minor:7} {blocks:10} {name}\n");
    }
    keep_only_links(&root.join("sys/block"), &names)?;
    keep_only_links(&root.join("sys/class/block"), &names)?;
    keep_only_links(&root.join("sys/dev/block"), &numbers)?;
    for (name, text) in [("partitions", partitions.as_str()), ("diskstats", "")] {
        let replacement = scratch_dir.join(name);
        files::write(&replacement, text.as_bytes(), 0o444)?;
        bind_read_only(&replacement, &root.join("proc").join(name))?;
    }
    Ok(())
}

/// Mounts a tmpfs over a directory of links, with copies of those named.
fn keep_only_links(dir: &Path, names: &[String]) -> Result<()> {
    if !dir.exists() {
        return Ok(());
    }
    let mut targets = Vec::new();
    for name in names {
        targets.push(fs::read_link(dir.join(name))?);
    }
    mount_tmpfs(dir, 0o755)?;
    for (name, target) in names.iter().zip(targets) {
        symlink(target, dir.join(name))?;
    }
    Ok(())
}
