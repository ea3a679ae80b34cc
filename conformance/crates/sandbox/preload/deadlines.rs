//! The waits until a deadline, and the timers that are left to the kernel. The server is told of
//! those.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr::null;

use crate::c::{self, CLOCK_MONOTONIC, CLOCK_REALTIME, TIMER_ABSTIME, Timespec, Timeval, original};
use crate::clocks;
use crate::shared;
use crate::waits::wait_in_slices;

const TIMED_OUT: c_int = 110;
const SOL_SOCKET: c_int = 1;
/// `SO_RCVTIMEO` and `SO_SNDTIMEO`.
const SOCKET_TIMEOUTS: [c_int; 2] = [20, 21];

type Pointer = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct TimerSetting {
    interval: Timespec,
    first: Timespec,
}

fn by_kernel_clock(deadline: Timespec) -> Timespec {
    match deadline.to_nanoseconds() {
        // To a timer, 0 means never.
        Some(time) if time > 0 => Timespec::from_nanoseconds((time - shared::offset()).max(1)),
        _ => deadline,
    }
}

/// A condition variable does not say which clock it goes by, but the two are decades apart.
fn clock_of(deadline: i64) -> c_int {
    let difference = clocks::kernel_time(CLOCK_REALTIME) - clocks::kernel_time(CLOCK_MONOTONIC);
    if deadline > difference {
        CLOCK_REALTIME
    } else {
        CLOCK_MONOTONIC
    }
}

/// Calls `wait` with near deadlines, until it returns for another reason or the time is over.
///
/// A condition that is signalled just between two slices is noticed only at the deadline.
fn wait_until(
    deadline: Option<&Timespec>,
    mut wait: impl FnMut(*const Timespec) -> c_int,
) -> c_int {
    let Some(time) = deadline.and_then(|deadline| deadline.to_nanoseconds()) else {
        return wait(deadline.map_or(null(), |deadline| deadline));
    };
    let clock = clock_of(time);
    let mut status = 0;
    wait_in_slices((time - clocks::now(clock)).max(0), |slice| {
        status = wait(&Timespec::from_nanoseconds(
            clocks::kernel_time(clock) + slice,
        ));
        (!is_timeout(status)).into()
    });
    status
}

/// The functions for threads return the error, and those for semaphores set errno.
fn is_timeout(status: c_int) -> bool {
    // SAFETY: errno is always there.
    status == TIMED_OUT || (status == -1 && unsafe { *c::__errno_location() } == TIMED_OUT)
}

/// Defines a function whose last argument is a deadline.
macro_rules! with_deadline {
    ($function:ident = $name:literal($($argument:ident: $type:ty),*)) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $function($($argument: $type,)* deadline: Option<&Timespec>) -> c_int {
            // SAFETY: the caller's arguments are passed on.
            wait_until(deadline, |end| unsafe {
                original!($name($($argument => $type,)* end => *const Timespec))
            })
        }
    };
}

with_deadline!(pthread_cond_timedwait = c"pthread_cond_timedwait"(condition: Pointer, mutex: Pointer));
with_deadline!(pthread_cond_clockwait = c"pthread_cond_clockwait"(condition: Pointer, mutex: Pointer, clock: c_int));
with_deadline!(pthread_mutex_timedlock = c"pthread_mutex_timedlock"(mutex: Pointer));
with_deadline!(sem_timedwait = c"sem_timedwait"(semaphore: Pointer));
with_deadline!(sem_clockwait = c"sem_clockwait"(semaphore: Pointer, clock: c_int));

/// Defines a function that sets a timer, which it names by a value of the given type.
macro_rules! sets_timer {
    ($function:ident = $name:literal($type:ty)) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $function(timer: $type, flags: c_int, setting: Option<&TimerSetting>, old: Pointer) -> c_int {
            shared::note_kernel_timer();
            let mut setting = setting.copied();
            if let Some(setting) = &mut setting
                && flags & TIMER_ABSTIME != 0
            {
                setting.first = by_kernel_clock(setting.first);
            }
            let setting = setting.as_ref().map_or(null(), |setting| setting);
            // SAFETY: the caller's arguments are passed on.
            unsafe { original!($name(timer => $type, flags => c_int, setting => *const TimerSetting, old => Pointer)) }
        }
    };
}

sets_timer!(timer_settime = c"timer_settime"(Pointer));
sets_timer!(timerfd_settime = c"timerfd_settime"(c_int));

#[unsafe(no_mangle)]
pub extern "C" fn alarm(seconds: c_uint) -> c_uint {
    if seconds > 0 {
        shared::note_kernel_timer();
    }
    // SAFETY: the call takes only a number.
    unsafe { original!(c"alarm"(seconds => c_uint)) as c_uint }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn setitimer(
    kind: c_int,
    setting: *const [Timeval; 2],
    old: Pointer,
) -> c_int {
    // SAFETY: the caller's arguments are passed on, and its setting is null or valid.
    unsafe {
        if setting
            .as_ref()
            .is_some_and(|[_, first]| first.to_nanoseconds() != Some(0))
        {
            shared::note_kernel_timer();
        }
        original!(c"setitimer"(kind => c_int, setting => *const [Timeval; 2], old => Pointer))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn setsockopt(
    socket: c_int,
    level: c_int,
    option: c_int,
    value: Pointer,
    length: c_uint,
) -> c_int {
    if level == SOL_SOCKET && SOCKET_TIMEOUTS.contains(&option) {
        shared::note_kernel_timer();
    }
    // SAFETY: the caller's arguments are passed on.
    unsafe {
        original!(c"setsockopt"(socket => c_int, level => c_int, option => c_int, value => Pointer, length => c_uint))
    }
}
