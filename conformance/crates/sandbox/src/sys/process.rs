//! Forks, namespaces and signals.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;
use rustix::thread::UnshareFlags;

pub const ENDING_SIGNALS: [libc::c_int; 4] =
    [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT];

/// Turns a negative return value into the error in `errno`.
pub(super) fn check_status(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// Returns the child's pid in the parent, and `None` in the child.
///
/// Only the namespace owner and its children call this, before they start any thread.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread, so the child inherits no held lock.
    check_status(unsafe { libc::fork() }).map(Pid::from_raw)
}

pub fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the descriptor table is hazardous, and that flag is removed.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags - UnshareFlags::FILES) }?)
}

/// Forgets what the launcher ignored or left open, so that programs inside start clean.
pub fn reset_inheritance() {
    for signal in (1..32).filter(|&signal| signal != libc::SIGPIPE) {
        // SAFETY: restoring a default action runs none of our code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // SAFETY: this runs first in a new process, so nothing owns a descriptor above 2.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

fn signal_set(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: the set is plain data, initialised by sigemptyset before use.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Blocks the signals, and returns a descriptor that becomes readable when one comes.
pub fn block_and_watch_signals(signals: &[libc::c_int]) -> io::Result<OwnedFd> {
    let set = signal_set(signals);
    // SAFETY: the set is valid, and the new descriptor has no other owner.
    unsafe {
        check_status(libc::sigprocmask(
            libc::SIG_BLOCK,
            &set,
            std::ptr::null_mut(),
        ))?;
        let descriptor = check_status(libc::signalfd(
            -1,
            &set,
            libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
        ))?;
        Ok(OwnedFd::from_raw_fd(descriptor))
    }
}

pub fn unblock_signals() {
    // SAFETY: the set is valid.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &signal_set(&[]), std::ptr::null_mut()) };
}

pub fn unblock_signals_in_child(command: &mut Command) {
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(|| {
            unblock_signals();
            Ok(())
        })
    };
}

pub fn set_umask_in_child(command: &mut Command, umask: u32) {
    // SAFETY: the closure makes only an async-signal-safe call.
    unsafe {
        command.pre_exec(move || {
            libc::umask(umask);
            Ok(())
        })
    };
}

/// The kernel kills the program when the thread that started it ends, even if that is by SIGKILL.
pub fn die_with_this_thread(command: &mut Command) {
    let parent = rustix::process::getpid();
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            if rustix::process::getppid() == Some(parent) {
                Ok(())
            } else {
                Err(io::ErrorKind::BrokenPipe.into())
            }
        })
    };
}

/// Does what Rust's runtime does for `main`, in a helper that never gets there.
pub fn ignore_broken_pipes() {
    // SAFETY: ignoring a signal runs none of our code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Runs a function when any program that links this library starts.
#[macro_export]
macro_rules! before_main {
    ($function:path) => {
        #[used]
        #[allow(unsafe_code)]
        #[unsafe(link_section = ".init_array")]
        static BEFORE_MAIN: extern "C" fn() = $function;
    };
}
