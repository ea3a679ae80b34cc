//! The memory that a sandbox's server shares with its programs. Times are in nanoseconds.

use core::ffi::CStr;
use core::sync::atomic::{AtomicI32, AtomicI64};

pub const PAGE_PATH: &CStr = c"/ocfkit/bin/clock";

#[repr(C)]
pub struct Page {
    /// How far the clocks of all programs are ahead of the kernel's.
    pub offset: AtomicI64,
    /// When the offset last grew, by the kernel's monotonic clock.
    pub skipped_at: AtomicI64,
    pub waiters: [Waiter; 160],
}

/// A thread that waits until a certain time, or a process with a timer that may run out at any.
#[repr(C)]
pub struct Waiter {
    /// 0 if this entry is free.
    pub thread: AtomicI32,
    /// By the monotonic clock of the programs.
    pub deadline: AtomicI64,
}
