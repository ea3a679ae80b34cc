//! The memory that a sandbox's server shares with its programs. Times are in nanoseconds.

use core::ffi::CStr;
use core::sync::atomic::{AtomicI32, AtomicI64};

pub const PAGE_PATH: &CStr = c"/ocfkit/bin/clock";
/// The deadline of a process that has set one of the kernel's timers, which cannot be hurried.
pub const KERNEL_TIMER: i64 = i64::MAX;

#[repr(C)]
pub struct Page {
    /// How far the clocks of all programs are ahead of the kernel's.
    pub offset: AtomicI64,
    /// When the offset last grew, by the kernel's monotonic clock.
    pub skipped_at: AtomicI64,
    pub waiters: [Waiter; 250],
}

/// A thread that waits until a certain time.
#[repr(C)]
pub struct Waiter {
    /// 0 if this entry is free.
    pub thread: AtomicI32,
    /// By the monotonic clock of the programs.
    pub deadline: AtomicI64,
}
