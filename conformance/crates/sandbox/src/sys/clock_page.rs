//! Maps the memory through which time is skipped.

use std::fs::File;
use std::io;

use rustix::mm::{MapFlags, ProtFlags, mmap};

use crate::clock_page::Page;

/// The file must be as long as a [`Page`].
pub fn map_clock_page(file: &File) -> io::Result<&'static Page> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the mapping is new and never undone, and holds only atomic numbers.
    unsafe {
        let address = mmap(
            std::ptr::null_mut(),
            size_of::<Page>(),
            access,
            MapFlags::SHARED,
            file,
            0,
        )?;
        Ok(&*address.cast())
    }
}
