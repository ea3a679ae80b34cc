//! A library that makes one program slow to come up, while it still looks like itself.
//!
//! A file names the program, and words that must be among its arguments. Such a process waits when
//! it begins, and again before it first listens on a socket.

#![no_std]
#![allow(clippy::missing_safety_doc)]

#[allow(dead_code, reason = "the clock's library needs more of it")]
mod c;
mod slowness;

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use c::{Timespec, original};
use slowness::{CHOICE_PATH, DELAY_SECONDS, MAX_CHOICE_BYTES};

const READ_ONLY_CLOSE_ON_EXEC: c_int = 0o2000000;

/// A child of the process inherits it, as a daemon does when it forks.
static LISTENS_LATE: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn read(descriptor: c_int, buffer: *mut u8, length: usize) -> isize;
    fn nanosleep(length: *const Timespec, rest: *mut Timespec) -> c_int;
}

/// The GNU C library gives such a function the program's arguments.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: unsafe extern "C" fn(c_int, *const *const c_char) = at_load;

unsafe extern "C" fn at_load(count: c_int, words: *const *const c_char) {
    let mut buffer = [0; MAX_CHOICE_BYTES];
    let choice = read_choice(&mut buffer);
    // SAFETY: there are so many words, and each ends in a null.
    let word = |index: usize| unsafe { CStr::from_ptr(*words.add(index)) }.to_bytes();
    if is_chosen(choice, (0..count as usize).map(word)) {
        LISTENS_LATE.store(true, SeqCst);
        wait();
    }
}

fn read_choice(buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the path ends in a null, and no more is read than the buffer holds.
    let length = unsafe {
        let errno = *c::__errno_location();
        let file = c::open(CHOICE_PATH.as_ptr(), READ_ONLY_CLOSE_ON_EXEC);
        let length = read(file, buffer.as_mut_ptr(), buffer.len());
        c::close(file);
        *c::__errno_location() = errno;
        length
    };
    buffer.get(..length as usize).unwrap_or_default()
}

/// A script's name comes second, after its interpreter's.
fn is_chosen<'a>(choice: &[u8], mut words: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut chosen_words = choice.split(|byte| *byte == 0);
    let Some(program) = chosen_words.next().filter(|name| !name.is_empty()) else {
        return false;
    };
    let is_program = |path: &[u8]| path.rsplit(|byte| *byte == b'/').next() == Some(program);
    let is_script = |path: &[u8]| path.starts_with(b"/") && is_program(path);
    let has_name = words.next().is_some_and(is_program) || words.next().is_some_and(is_script);
    has_name && chosen_words.all(|chosen| words.any(|word| word == chosen))
}

fn wait() {
    let mut rest = Timespec {
        seconds: DELAY_SECONDS,
        nanoseconds: 0,
    };
    // SAFETY: both point to one valid time, which is allowed.
    while unsafe { nanosleep(&raw const rest, &raw mut rest) } != 0 {}
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn listen(socket: c_int, backlog: c_int) -> c_int {
    if LISTENS_LATE.swap(false, SeqCst) {
        wait();
    }
    // SAFETY: it takes two numbers.
    unsafe { original!(c"listen"(socket => c_int, backlog => c_int)) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    c::abort()
}
