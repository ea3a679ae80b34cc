//! This process's view of the shared page.

use core::ffi::c_int;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicPtr};

use crate::c;
use crate::page::{PAGE_PATH, Page, Waiter};

const READ_WRITE_CLOSE_ON_EXEC: c_int = 0o2000002;
const READABLE_AND_WRITABLE: c_int = 3;
const MAP_SHARED: c_int = 1;
const ALWAYS_DUE: i64 = 0;

/// Maps it on first use, since most programs never look at a clock. `None` where it is out of
/// reach, as in a chroot; such a process keeps the kernel's time.
pub fn page() -> Option<&'static Page> {
    static PAGE: AtomicPtr<Page> = AtomicPtr::new(null_mut());
    static WAS_TRIED: AtomicBool = AtomicBool::new(false);
    if !WAS_TRIED.load(SeqCst) {
        PAGE.store(map_page(), SeqCst);
        WAS_TRIED.store(true, SeqCst);
    }
    // SAFETY: the mapping is never undone, and holds only atomic numbers.
    unsafe { PAGE.load(SeqCst).as_ref() }
}

fn map_page() -> *mut Page {
    // SAFETY: these calls touch nothing but the new descriptor, the new mapping and errno.
    unsafe {
        let errno = *c::__errno_location();
        let file = c::open(PAGE_PATH.as_ptr(), READ_WRITE_CLOSE_ON_EXEC);
        let length = size_of::<Page>();
        let address = c::mmap(
            null_mut(),
            length,
            READABLE_AND_WRITABLE,
            MAP_SHARED,
            file,
            0,
        );
        c::close(file);
        *c::__errno_location() = errno;
        if address as isize == -1 {
            return null_mut();
        }
        address.cast()
    }
}

pub fn offset() -> i64 {
    page().map_or(0, |page| page.offset.load(SeqCst))
}

/// Enters this thread in the table. `None` if there is no room.
pub fn enter_wait(deadline: i64) -> Option<&'static Waiter> {
    // SAFETY: the call takes no arguments.
    let thread = unsafe { c::syscall(c::SYS_GETTID) };
    enter(thread as c_int, deadline)
}

pub fn leave_wait(waiter: Option<&Waiter>) {
    if let Some(waiter) = waiter {
        waiter.thread.store(0, SeqCst);
    }
}

fn enter(thread: c_int, deadline: i64) -> Option<&'static Waiter> {
    let is_claimed = |waiter: &&Waiter| {
        waiter
            .thread
            .compare_exchange(0, thread, SeqCst, SeqCst)
            .is_ok()
    };
    let waiter = page()?.waiters.iter().find(is_claimed)?;
    waiter.deadline.store(deadline, SeqCst);
    Some(waiter)
}

/// From now on, no time is skipped while this process lives and can run.
pub fn note_kernel_timer() {
    let Some(page) = page() else {
        return;
    };
    let process = c::getpid();
    let is_noted = page.waiters.iter().any(|waiter| {
        waiter.thread.load(SeqCst) == process && waiter.deadline.load(SeqCst) == ALWAYS_DUE
    });
    if !is_noted {
        enter(process, ALWAYS_DUE);
    }
}
