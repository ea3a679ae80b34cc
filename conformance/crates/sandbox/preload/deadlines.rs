//! The waits and timers that are left to the kernel. A deadline is moved back to the kernel's
//! clock, and the server is told of it.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr::null;

use crate::c::{CLOCK_MONOTONIC, CLOCK_REALTIME, TIMER_ABSTIME, Timespec, Timeval, original};
use crate::clocks;
use crate::shared::{self, Wait};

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
fn to_monotonic(deadline: i64) -> i64 {
    let difference = clocks::kernel_time(CLOCK_REALTIME) - clocks::kernel_time(CLOCK_MONOTONIC);
    if deadline > difference {
        deadline - difference
    } else {
        deadline
    }
}

/// Defines a function whose last argument is a deadline.
macro_rules! with_deadline {
    ($function:ident = $name:literal($($argument:ident: $type:ty),*)) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $function($($argument: $type,)* deadline: Option<&Timespec>) -> c_int {
            let time = deadline.and_then(|deadline| deadline.to_nanoseconds());
            let waiter = time.and_then(|time| shared::enter_wait(to_monotonic(time), Wait::InKernel));
            let moved = deadline.copied().map(by_kernel_clock);
            let moved = moved.as_ref().map_or(null(), |moved| moved);
            // SAFETY: the caller's arguments are passed on.
            let status = unsafe { original!($name($($argument => $type,)* moved => *const Timespec)) };
            shared::leave_wait(waiter);
            status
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
