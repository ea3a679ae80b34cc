//! The requests that make and change loop devices.

use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::io::{Errno, Result};

pub const CONTROL: &str = "/dev/loop-control";
const LOOP_SET_CAPACITY: libc::Ioctl = 0x4c07;
const LOOP_CONFIGURE: libc::Ioctl = 0x4c0a;
const LOOP_CTL_ADD: libc::Ioctl = 0x4c80;
const LOOP_CTL_REMOVE: libc::Ioctl = 0x4c81;
const BLKROSET: libc::Ioctl = libc::_IO(0x12, 93);
const BLKFLSBUF: libc::Ioctl = libc::_IO(0x12, 97);
const AUTOCLEAR: u32 = 4;
const PARTITIONS: u32 = 8;
const DIRECT_IO: u32 = 16;

/// The kernel's `loop_config`.
#[repr(C)]
struct Configuration {
    backing: u32,
    block_size: u32,
    identity: [u64; 3],
    offset: u64,
    size: u64,
    number_and_cipher: [u32; 3],
    flags: u32,
    names_and_reserve: [u64; 30],
}

/// What part of its backing a loop device shows.
#[derive(Clone, Copy)]
pub enum Span {
    Whole,
    /// Past every cache, so that the backing's errors come through.
    Direct {
        offset: u64,
        size: u64,
    },
}

fn request(device: &File, code: libc::Ioctl, argument: usize) -> Result<u32> {
    // SAFETY: each request here takes a number, or only reads a value that its caller keeps alive.
    let result = unsafe { libc::ioctl(device.as_raw_fd(), code, argument) };
    u32::try_from(result)
        .map_err(|_| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

fn control() -> Result<File> {
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::CLOEXEC;
    rustix::fs::open(CONTROL, flags, rustix::fs::Mode::empty()).map(File::from)
}

/// Returns the index of the new device.
pub fn add_loop() -> Result<u32> {
    request(&control()?, LOOP_CTL_ADD, usize::MAX)
}

pub fn remove_loop(index: u32) -> Result<()> {
    request(&control()?, LOOP_CTL_REMOVE, index as usize).map(drop)
}

/// The device lets go of its backing when its last user has gone.
pub fn attach(device: &File, backing: &File, span: Span) -> Result<()> {
    let (offset, size, flags) = match span {
        Span::Whole => (0, 0, AUTOCLEAR),
        Span::Direct { offset, size } => (offset, size, AUTOCLEAR | PARTITIONS | DIRECT_IO),
    };
    let configuration = Configuration {
        backing: backing.as_raw_fd() as u32,
        block_size: 512,
        identity: [0; 3],
        offset,
        size,
        number_and_cipher: [0; 3],
        flags,
        names_and_reserve: [0; 30],
    };
    request(
        device,
        LOOP_CONFIGURE,
        (&raw const configuration).expose_provenance(),
    )
    .map(drop)
}

/// Takes the size that the backing has now.
pub fn follow_size(device: &File) -> Result<()> {
    request(device, LOOP_SET_CAPACITY, 0).map(drop)
}

pub fn set_read_only(device: &File) -> Result<()> {
    let on: libc::c_int = 1;
    request(device, BLKROSET, (&raw const on).expose_provenance()).map(drop)
}

pub fn drop_cache(device: &File) -> Result<()> {
    request(device, BLKFLSBUF, 0).map(drop)
}

const _: () = assert!(size_of::<Configuration>() == 304);
