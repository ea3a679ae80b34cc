//! Tells from the system call that a thread sleeps in whether only another thread can wake it.

use libc::c_long;

use crate::processes::BlockingCall;

/// None of these has a timeout, unless a socket has been given one.
const WITHOUT_TIMEOUT: &[c_long] = &[
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_rt_sigsuspend,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_flock,
    libc::SYS_fcntl,
    libc::SYS_openat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_pause,
];

pub fn waits_without_timeout(call: &BlockingCall) -> bool {
    let is_null = |index: usize| call.arguments[index] == 0;
    let is_negative = |index: usize| (call.arguments[index] as i32) < 0;
    match call.number {
        libc::SYS_futex => is_null(3),
        libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => is_null(2),
        libc::SYS_pselect6 => is_null(4),
        libc::SYS_epoll_pwait => is_negative(3),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => is_negative(2),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => is_null(4),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => is_negative(3),
        other => WITHOUT_TIMEOUT.contains(&other),
    }
}
