//! Whether a volume can be written to, found out without writing.

use std::fmt;
use std::path::Path;

use rustix::fs::{StatVfsMountFlags, statvfs};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VolumeFault {
    Full,
    ReadOnly,
}

impl fmt::Display for VolumeFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => f.write_str("its volume is full"),
            Self::ReadOnly => f.write_str("its volume is read-only"),
        }
    }
}

/// Room that is reserved for root does not count, since the server cannot use it.
pub fn find_fault(dir: &Path) -> Option<VolumeFault> {
    let volume = statvfs(dir).ok()?;
    // A total of 0 means that the file system sets no limit.
    let lacks_blocks = volume.f_blocks > 0 && volume.f_bavail == 0;
    let lacks_inodes = volume.f_files > 0 && volume.f_favail == 0;
    if volume.f_flag.contains(StatVfsMountFlags::RDONLY) {
        Some(VolumeFault::ReadOnly)
    } else if lacks_blocks || lacks_inodes {
        Some(VolumeFault::Full)
    } else {
        None
    }
}
