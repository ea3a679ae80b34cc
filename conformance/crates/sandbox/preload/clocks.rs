//! The functions that tell the time. They ask the kernel itself, since an allocator may call them
//! while the original is being looked up.

use core::ffi::{c_int, c_long, c_void};

use crate::c::{self, CLOCK_REALTIME, SECOND, Timespec, Timeval};
use crate::shared;

const CPU_TIME_CLOCKS: [c_int; 2] = [2, 3];

/// Whether the clock runs while a program sleeps.
pub fn tells_time_of_world(clock: c_int) -> bool {
    clock >= 0 && !CPU_TIME_CLOCKS.contains(&clock)
}

pub fn kernel_time(clock: c_int) -> i64 {
    let mut time = Timespec::default();
    // SAFETY: the call writes only the structure passed.
    unsafe { c::syscall(c::SYS_CLOCK_GETTIME, c_long::from(clock), &raw mut time) };
    time.to_nanoseconds().unwrap_or(0)
}

pub fn now(clock: c_int) -> i64 {
    kernel_time(clock) + shared::offset()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int {
    // SAFETY: the caller's pointer is valid, as the kernel's success shows.
    unsafe {
        let status = c::syscall(c::SYS_CLOCK_GETTIME, c_long::from(clock), time) as c_int;
        if status == 0
            && tells_time_of_world(clock)
            && let Some(kernel_time) = (*time).to_nanoseconds()
        {
            *time = Timespec::from_nanoseconds(kernel_time + shared::offset());
        }
        status
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gettimeofday(time: Option<&mut Timeval>, zone: *mut c_void) -> c_int {
    if let Some(time) = time {
        *time = Timeval::from_nanoseconds(now(CLOCK_REALTIME));
    }
    if !zone.is_null() {
        // SAFETY: a time zone is two numbers, and the C library sets both to 0 too.
        unsafe { zone.cast::<[c_int; 2]>().write([0, 0]) };
    }
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn time(result: Option<&mut i64>) -> i64 {
    let seconds = now(CLOCK_REALTIME) / SECOND;
    if let Some(result) = result {
        *result = seconds;
    }
    seconds
}
