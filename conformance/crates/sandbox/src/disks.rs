//! Scratch block devices, which the kernel frees when their sandbox ends, however it ends.
//!
//! Each is a loop device on a second one, on a sparse file in memory. Once the lower one has shrunk to nothing,
//! the upper one keeps its size and gives real I/O errors.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use procfs::MountEntry;
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

use crate::devices::{bind_read_only, tmpfs};
use crate::equipment::{DiskFault, DiskSize, disk_path};
use crate::files::{self, beneath, make_dir};
use crate::loans::{Ledger, Loan};
use crate::sys::block;

/// Blank space at each end of the lower device, so that no scan finds the upper one's signatures on it.
const MARGIN: u64 = 2 << 20;
const LOOP_MAJOR: u32 = 7;

struct Loop {
    device: File,
    name: String,
    minor: u32,
}

pub struct Disk {
    number: usize,
    size: DiskSize,
    image: File,
    lower: Loop,
    upper: Loop,
}

impl Loop {
    /// A device of our own, not a free one of the host's, since one that was made read-only would stay so.
    fn on(backing: &File, dev: &Path, span: block::Span) -> Result<Self> {
        let ledger = Ledger::open()?;
        let index = block::add_loop().context("adding a loop device")?;
        let name = format!("loop{index}");
        let numbers = fs::read_to_string(dev.with_file_name("sys/block").join(&name).join("dev"));
        let minor = numbers
            .ok()
            .and_then(|it| it.trim().split_once(':')?.1.parse().ok())
            .unwrap_or(index);
        let node = dev.join(&name);
        // A guest's /dev has it already.
        let made = mknodat(
            CWD,
            &node,
            FileType::BlockDevice,
            Mode::from_raw_mode(0o660),
            makedev(LOOP_MAJOR, minor),
        );
        let device = File::options().read(true).write(true).open(&node);
        ledger.note(&Loan::Loop(index))?;
        let attached =
            device.and_then(|device| Ok(block::attach(&device, backing, span).map(|()| device)?));
        if attached.is_err() && made.is_ok() {
            // It may be another's by now, which the agent must not see.
            fs::remove_file(&node)?;
        }
        Ok(Self {
            device: attached.with_context(|| format!("setting up /dev/{name}"))?,
            name,
            minor,
        })
    }

    /// Between the making of a device and its set-up, another program can take it for a free one.
    fn insist_on(backing: &File, dev: &Path, span: block::Span) -> Result<Self> {
        (0..4).fold(Self::on(backing, dev, span), |made, _| {
            made.or_else(|_| Self::on(backing, dev, span))
        })
    }
}

impl Disk {
    /// Its image lies in `store`, and begins as a copy of the one in `base` if there is one.
    pub fn attach(
        root: &Path,
        number: usize,
        size: DiskSize,
        store: &Path,
        base: Option<&Path>,
    ) -> Result<Self> {
        let image_in = |dir: &Path| dir.join(format!("disk{number}"));
        if let Some(original) = base.map(image_in).filter(|it| it.exists()) {
            let copied = Command::new("/bin/cp")
                .arg("--sparse=always")
                .args([original, image_in(store)])
                .status()?;
            ensure!(copied.success(), "cannot copy disk {number}");
        }
        let image = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(image_in(store))?;
        image.set_len(size.bytes() + 2 * MARGIN)?;
        let dev = root.join("dev");
        let lower = Loop::insist_on(&image, &dev, block::Span::Whole)?;
        let upper = Loop::insist_on(
            &lower.device,
            &dev,
            block::Span::Direct {
                offset: MARGIN,
                size: size.bytes(),
            },
        )?;
        fs::remove_file(dev.join(&lower.name))?;
        let link = beneath(root, disk_path(number).as_ref());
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
    pub fn has(&self, name: &str) -> bool {
        self.lower.name == name || self.upper.name == name
    }

    /// Whether a file system on it is set to halt the kernel at an error.
    pub fn would_panic(&self) -> Result<bool> {
        let partitions = format!("{}p", self.upper.name);
        let is_on_it = |device: &str| device == self.upper.name || device.starts_with(&partitions);
        let would_panic = |mount: &MountEntry| {
            let device = Path::new(&mount.fs_spec).canonicalize().unwrap_or_default();
            let device = device.file_name().unwrap_or_default().to_string_lossy();
            // What ext4 has from its superblock is not among the options of the mount.
            let in_ext4 = || fs::read_to_string(format!("/proc/fs/ext4/{device}/options"));
            let in_mount = || {
                mount
                    .fs_mntops
                    .values()
                    .flatten()
                    .any(|value| value == "panic")
            };
            is_on_it(&device)
                && in_ext4().map_or_else(|_| in_mount(), |options| options.contains("=panic"))
        };
        Ok(procfs::mounts()?.iter().any(would_panic))
    }

    pub fn suffer(&self, fault: DiskFault) -> Result<()> {
        if fault == DiskFault::ReadOnly {
            return Ok(block::set_read_only(&self.upper.device)?);
        }
        self.image.set_len(0)?;
        block::follow_size(&self.lower.device)?;
        // Or a write would be told that there is no room.
        block::set_read_only(&self.lower.device)?;
        block::drop_cache(&self.upper.device)?;
        if fault == DiskFault::Absent {
            block::follow_size(&self.upper.device)?;
            let names: [PathBuf; 2] = [
                disk_path(self.number).into(),
                Path::new("/dev").join(&self.upper.name),
            ];
            names.iter().try_for_each(|name| files::remove(name))?;
        }
        Ok(())
    }
}

/// Leaves only these disks in the lists that `lsblk` and `blkid` read. `scratch` takes the new lists.
pub fn hide_others(root: &Path, disks: &[Disk], scratch: &Path) -> Result<()> {
    let by_name: fn(&Loop) -> String = |it| it.name.clone();
    let by_number = |it: &Loop| format!("{LOOP_MAJOR}:{}", it.minor);
    let lists = [
        ("sys/block", by_name),
        ("sys/class/block", by_name),
        ("sys/dev/block", by_number),
    ];
    for (list, entry) in lists
        .map(|(list, entry)| (root.join(list), entry))
        .into_iter()
        .filter(|it| it.0.exists())
    {
        let links = Vec::from_iter(disks.iter().map(|disk| list.join(entry(&disk.upper))));
        let targets = links
            .iter()
            .map(fs::read_link)
            .collect::<Result<Vec<_>, _>>()?;
        tmpfs(&list, 0o755)?;
        targets
            .iter()
            .zip(&links)
            .try_for_each(|(target, link)| symlink(target, link))?;
    }
    let line = |Disk { upper, size, .. }: &Disk| {
        format!(
            "{LOOP_MAJOR:4} {:7} {:10} {}\n",
            upper.minor,
            size.bytes() >> 10,
            upper.name
        )
    };
    let partitions = format!(
        "major minor  #blocks  name\n\n{}",
        String::from_iter(disks.iter().map(line))
    );
    for (name, text) in [("partitions", &*partitions), ("diskstats", "")] {
        files::write(&scratch.join(name), text.as_bytes(), 0o444)?;
        bind_read_only(&scratch.join(name), &root.join("proc").join(name))?;
    }
    Ok(())
}
