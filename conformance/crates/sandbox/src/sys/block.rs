//! The ioctls that make and change loop devices.

use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};

pub const LOOP_CONTROL: &str = "/dev/loop-control";
const LOOP_SET_CAPACITY: libc::Ioctl = 0x4c07;
const LOOP_CONFIGURE: libc::Ioctl = 0x4c0a;
const LOOP_CTL_ADD: libc::Ioctl = 0x4c80;
const LOOP_CTL_REMOVE: libc::Ioctl = 0x4c81;
const BLKROSET: libc::Ioctl = libc::_IO(0x12, 93);
const BLKFLSBUF: libc::Ioctl = libc::_IO(0x12, 97);
const LO_FLAGS_AUTOCLEAR: u32 = 4;
const LO_FLAGS_PARTSCAN: u32 = 8;
const LO_FLAGS_DIRECT_IO: u32 = 16;

/// The kernel's `loop_config`.
#[repr(C)]
struct LoopConfig {
    backing: u32,
    block_size: u32,
    identity: [u64; 3],
    offset: u64,
    size: u64,
    number_and_cipher: [u32; 3],
    flags: u32,
    names_and_reserve: [u64; 30],
}

/// What part of its backing file a loop device shows.
#[derive(Clone, Copy)]
pub enum BackingRange {
    Whole,
    /// Past every cache, so that the backing's errors come through.
    Direct {
        offset: u64,
        size: u64,
    },
}

fn ioctl(device: &File, code: libc::Ioctl, argument: usize) -> Result<u32> {
    // SAFETY: each request here takes a number, or only reads a value that its caller keeps alive.
    let result = unsafe { libc::ioctl(device.as_raw_fd(), code, argument) };
    u32::try_from(result)
        .map_err(|_| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

fn open_control() -> Result<File> {
    let flags = OFlags::RDWR | OFlags::CLOEXEC;
    rustix::fs::open(LOOP_CONTROL, flags, Mode::empty()).map(File::from)
}

/// Returns the index of the new device.
pub fn add_loop() -> Result<u32> {
    ioctl(&open_control()?, LOOP_CTL_ADD, usize::MAX)
}

pub fn remove_loop(index: u32) -> Result<()> {
    ioctl(&open_control()?, LOOP_CTL_REMOVE, index as usize).map(drop)
}

/// The device lets go of its backing when its last user has gone.
pub fn attach(device: &File, backing: &File, range: BackingRange) -> Result<()> {
    let (offset, size, flags) = match range {
        BackingRange::Whole => (0, 0, LO_FLAGS_AUTOCLEAR),
        BackingRange::Direct { offset, size } => (
            offset,
            size,
            LO_FLAGS_AUTOCLEAR | LO_FLAGS_PARTSCAN | LO_FLAGS_DIRECT_IO,
        ),
    };
    let config = LoopConfig {
        backing: backing.as_raw_fd() as u32,
        block_size: 512,
        identity: [0; 3],
        offset,
        size,
        number_and_cipher: [0; 3],
        flags,
        names_and_reserve: [0; 30],
    };
    ioctl(
        device,
        LOOP_CONFIGURE,
        (&raw const config).expose_provenance(),
    )
    .map(drop)
}

/// Takes the size that the backing has now.
pub fn update_size(device: &File) -> Result<()> {
    ioctl(device, LOOP_SET_CAPACITY, 0).map(drop)
}

pub fn set_read_only(device: &File) -> Result<()> {
    let on: libc::c_int = 1;
    ioctl(device, BLKROSET, (&raw const on).expose_provenance()).map(drop)
}

pub fn drop_cache(device: &File) -> Result<()> {
    ioctl(device, BLKFLSBUF, 0).map(drop)
}

const _: () = assert!(size_of::<LoopConfig>() == 304);
