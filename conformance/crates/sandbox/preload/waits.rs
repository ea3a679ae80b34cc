//! The waits for a length of time: sleeps, and waits for descriptors with a timeout.

use core::ffi::{c_int, c_uint, c_ulong, c_void};
use core::ptr::null;
use core::sync::atomic::Ordering::SeqCst;

use crate::c::{
    self, CLOCK_MONOTONIC, MICROSECOND, MILLISECOND, SECOND, Timespec, Timeval, original,
};
use crate::clocks;
use crate::shared;

/// How long a waiter takes to notice that its time has come: usually, and while time is skipped.
const LONG_SLICE: i64 = 25 * MILLISECOND;
const SHORT_SLICE: i64 = MILLISECOND;
const MAX_SELECTED: usize = 1024;

type Pointer = *mut c_void;
type DescriptorSet = [u64; MAX_SELECTED / 64];

pub struct Waited {
    /// What the last slice returned.
    status: c_int,
    time_left: i64,
}

/// Calls `wait` with short timeouts, until it returns anything but 0 or the time is over.
pub fn wait_in_slices(timeout: i64, mut wait: impl FnMut(i64) -> c_int) -> Waited {
    let deadline = clocks::now(CLOCK_MONOTONIC).saturating_add(timeout);
    let time_left = || (deadline - clocks::now(CLOCK_MONOTONIC)).max(0);
    let waiter = shared::enter_wait(deadline);
    loop {
        let slice = if waiter.is_some() {
            slice_length()
        } else {
            timeout
        };
        let status = wait(time_left().min(slice));
        if status != 0 || time_left() == 0 {
            shared::leave_wait(waiter);
            return Waited {
                status,
                time_left: time_left(),
            };
        }
    }
}

fn slice_length() -> i64 {
    let skipped_at = shared::page().map_or(0, |page| page.skipped_at.load(SeqCst));
    if clocks::kernel_time(CLOCK_MONOTONIC) - skipped_at < 2 * LONG_SLICE {
        SHORT_SLICE
    } else {
        LONG_SLICE
    }
}

/// For a function whose timeout is in milliseconds, and negative if there is none.
fn wait_milliseconds(timeout: c_int, mut wait: impl FnMut(c_int) -> c_int) -> c_int {
    if timeout <= 0 {
        return wait(timeout);
    }
    let wait_for = |slice: i64| wait(((slice + MILLISECOND - 1) / MILLISECOND) as c_int);
    wait_in_slices(i64::from(timeout) * MILLISECOND, wait_for).status
}

/// For a function whose timeout is a structure, and null if there is none.
fn wait_timespec(
    timeout: Option<&Timespec>,
    mut wait: impl FnMut(*const Timespec) -> c_int,
) -> Waited {
    match timeout.and_then(|timeout| timeout.to_nanoseconds()) {
        Some(length) if length > 0 => {
            wait_in_slices(length, |slice| wait(&Timespec::from_nanoseconds(slice)))
        }
        _ => Waited {
            status: wait(timeout.map_or(null(), |timeout| timeout)),
            time_left: 0,
        },
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nanosleep(length: *const Timespec, rest: *mut Timespec) -> c_int {
    // SAFETY: the pointers are null or valid. They may be the same, so the first is copied.
    unsafe {
        let length = length.as_ref().copied();
        let waited = wait_timespec(
            length.as_ref(),
            |slice| original!(c"nanosleep"(slice => *const Timespec, rest => *mut Timespec)),
        );
        if waited.status != 0 && waited.time_left > 0 && !rest.is_null() {
            *rest = Timespec::from_nanoseconds(waited.time_left);
        }
        waited.status
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_nanosleep(
    clock: c_int,
    flags: c_int,
    time: *const Timespec,
    rest: *mut Timespec,
) -> c_int {
    // SAFETY: the pointers are null or valid.
    unsafe {
        let sleep = |flags: c_int, time: *const Timespec, rest: *mut Timespec| original!(c"clock_nanosleep"(clock => c_int, flags => c_int, time => *const Timespec, rest => *mut Timespec));
        let given = time.as_ref().and_then(|time| time.to_nanoseconds());
        let Some(given) = given.filter(|_| clocks::tells_time_of_world(clock)) else {
            return sleep(flags, time, rest);
        };
        let is_deadline = flags & c::TIMER_ABSTIME != 0;
        let length = if is_deadline {
            given - clocks::now(clock)
        } else {
            given
        };
        let waited = wait_in_slices(length.max(0), |slice| {
            sleep(0, &Timespec::from_nanoseconds(slice), core::ptr::null_mut())
        });
        if waited.status != 0 && !is_deadline && !rest.is_null() {
            *rest = Timespec::from_nanoseconds(waited.time_left);
        }
        waited.status
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn sleep(seconds: c_uint) -> c_uint {
    let mut rest = Timespec::default();
    // SAFETY: both pointers are valid.
    unsafe {
        nanosleep(
            &Timespec::from_nanoseconds(i64::from(seconds) * SECOND),
            &mut rest,
        )
    };
    rest.seconds as c_uint
}

#[unsafe(no_mangle)]
pub extern "C" fn usleep(microseconds: c_uint) -> c_int {
    let length = Timespec::from_nanoseconds(i64::from(microseconds) * MICROSECOND);
    // SAFETY: the first pointer is valid, and the second may be null.
    unsafe { nanosleep(&length, core::ptr::null_mut()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn poll(entries: Pointer, count: c_ulong, timeout: c_int) -> c_int {
    // SAFETY: the caller's arguments are passed on.
    wait_milliseconds(timeout, |slice| unsafe {
        original!(c"poll"(entries => Pointer, count => c_ulong, slice => c_int))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ppoll(
    entries: Pointer,
    count: c_ulong,
    timeout: Option<&Timespec>,
    mask: Pointer,
) -> c_int {
    // SAFETY: the caller's arguments are passed on.
    let waited = wait_timespec(timeout, |slice| unsafe {
        original!(c"ppoll"(entries => Pointer, count => c_ulong, slice => *const Timespec, mask => Pointer))
    });
    waited.status
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: Pointer,
    count: c_int,
    timeout: c_int,
) -> c_int {
    // SAFETY: the caller's arguments are passed on, and the mask may be null.
    unsafe { epoll_pwait(epoll, events, count, timeout, core::ptr::null_mut()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_pwait(
    epoll: c_int,
    events: Pointer,
    count: c_int,
    timeout: c_int,
    mask: Pointer,
) -> c_int {
    // SAFETY: the caller's arguments are passed on.
    wait_milliseconds(timeout, |slice| unsafe {
        original!(c"epoll_pwait"(epoll => c_int, events => Pointer, count => c_int, slice => c_int, mask => Pointer))
    })
}

/// The C library's `pselect`, in slices if its sets are of the usual size.
unsafe fn select_in_slices(
    count: c_int,
    sets: [*mut u64; 3],
    timeout: Option<&Timespec>,
    mask: Pointer,
) -> Waited {
    let [read, write, errors] = sets;
    // SAFETY: each set is null, or has room for `count` descriptors.
    unsafe {
        let select = |timeout: *const Timespec| original!(c"pselect"(count => c_int, read => *mut u64, write => *mut u64, errors => *mut u64, timeout => *const Timespec, mask => Pointer));
        let Some(count) = usize::try_from(count)
            .ok()
            .filter(|count| *count <= MAX_SELECTED)
        else {
            return Waited {
                status: select(timeout.map_or(null(), |timeout| timeout)),
                time_left: 0,
            };
        };
        // A slice that times out empties the sets.
        let words = count.div_ceil(64);
        let mut saved = [DescriptorSet::default(); 3];
        for (set, copy) in sets
            .iter()
            .zip(&mut saved)
            .filter(|(set, _)| !set.is_null())
        {
            set.copy_to(copy.as_mut_ptr(), words);
        }
        wait_timespec(timeout, |slice| {
            for (set, copy) in sets.iter().zip(&saved).filter(|(set, _)| !set.is_null()) {
                set.copy_from(copy.as_ptr(), words);
            }
            select(slice)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pselect(
    count: c_int,
    read: *mut u64,
    write: *mut u64,
    errors: *mut u64,
    timeout: Option<&Timespec>,
    mask: Pointer,
) -> c_int {
    // SAFETY: the caller's arguments are passed on.
    unsafe { select_in_slices(count, [read, write, errors], timeout, mask).status }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn select(
    count: c_int,
    read: *mut u64,
    write: *mut u64,
    errors: *mut u64,
    timeout: *mut Timeval,
) -> c_int {
    // SAFETY: the caller's arguments are passed on, and its timeout is null or valid.
    unsafe {
        let Some(length) = timeout
            .as_ref()
            .and_then(|timeout| timeout.to_nanoseconds())
        else {
            return original!(c"select"(count => c_int, read => *mut u64, write => *mut u64, errors => *mut u64, timeout => *mut Timeval));
        };
        let length = Timespec::from_nanoseconds(length);
        let waited = select_in_slices(
            count,
            [read, write, errors],
            Some(&length),
            core::ptr::null_mut(),
        );
        *timeout = Timeval::from_nanoseconds(waited.time_left);
        waited.status
    }
}
