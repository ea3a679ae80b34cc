//! Catching the signals that ask ocfkit to end.

use std::io;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::event::{EventfdFlags, eventfd};

use super::process::check_status;

/// The descriptor that the handler writes to. It is never closed.
static EVENT: AtomicI32 = AtomicI32::new(-1);

extern "C" fn note_signal(_: libc::c_int) {
    // SAFETY: this is a plain write, which is async-signal-safe and leaves errno alone on success.
    unsafe { libc::eventfd_write(EVENT.load(Ordering::Relaxed), 1) };
}

/// Returns a descriptor that becomes readable at SIGINT or SIGTERM. The same signal then has its
/// default action again. One that the launcher ignores stays ignored.
pub fn catch_signals_once() -> io::Result<BorrowedFd<'static>> {
    let event = eventfd(0, EventfdFlags::CLOEXEC)?.into_raw_fd();
    EVENT.store(event, Ordering::Relaxed);
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the structure is plain data, and the handler is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            check_status(libc::sigaction(signal, std::ptr::null(), &mut action))?;
            if action.sa_sigaction == libc::SIG_IGN {
                continue;
            }
            action.sa_sigaction = note_signal as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_RESTART | libc::SA_RESETHAND;
            check_status(libc::sigaction(signal, &action, std::ptr::null_mut()))?;
        }
    }
    // SAFETY: the descriptor is never closed.
    Ok(unsafe { BorrowedFd::borrow_raw(event) })
}
