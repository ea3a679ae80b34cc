//! The parts of the C library that are needed here, for 64-bit Linux.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};

pub const SECOND: i64 = 1_000_000_000;
pub const MILLISECOND: i64 = 1_000_000;
pub const MICROSECOND: i64 = 1000;

pub const CLOCK_REALTIME: c_int = 0;
pub const CLOCK_MONOTONIC: c_int = 1;
pub const TIMER_ABSTIME: c_int = 1;

pub const SYS_CLOCK_GETTIME: c_long = if cfg!(target_arch = "x86_64") {
    228
} else {
    113
};
pub const SYS_GETTID: c_long = if cfg!(target_arch = "x86_64") {
    186
} else {
    178
};
const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Timespec {
    pub seconds: i64,
    pub nanoseconds: i64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Timeval {
    pub seconds: i64,
    pub microseconds: i64,
}

impl Timespec {
    pub fn from_nanoseconds(time: i64) -> Self {
        Self {
            seconds: time / SECOND,
            nanoseconds: time % SECOND,
        }
    }

    /// `None` if the kernel would refuse it, or it lies centuries ahead.
    pub fn to_nanoseconds(self) -> Option<i64> {
        if self.seconds < 0 || !(0..SECOND).contains(&self.nanoseconds) {
            return None;
        }
        self.seconds
            .checked_mul(SECOND)?
            .checked_add(self.nanoseconds)
    }
}

impl Timeval {
    pub fn from_nanoseconds(time: i64) -> Self {
        Self {
            seconds: time / SECOND,
            microseconds: time % SECOND / MICROSECOND,
        }
    }

    pub fn to_nanoseconds(self) -> Option<i64> {
        let time = Timespec {
            seconds: self.seconds,
            nanoseconds: self.microseconds.checked_mul(MICROSECOND)?,
        };
        time.to_nanoseconds()
    }
}

unsafe extern "C" {
    pub safe fn abort() -> !;
    pub safe fn getpid() -> c_int;
    pub safe fn __errno_location() -> *mut c_int;
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub fn close(descriptor: c_int) -> c_int;
    pub fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        descriptor: c_int,
        offset: i64,
    ) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The address of the C library's own function of this name.
pub fn find_original(name: &CStr) -> *mut c_void {
    type Dlvsym = extern "C" fn(*mut c_void, *const c_char, *const c_char) -> *mut c_void;
    // SAFETY: the names end in a null, and `dlvsym` has this type wherever it exists.
    unsafe {
        // Asked for no version, glibc before 2.36 gives the oldest, which has other condition
        // variables.
        if name == c"pthread_cond_timedwait" {
            let dlvsym: Option<Dlvsym> = core::mem::transmute(dlsym(RTLD_NEXT, c"dlvsym".as_ptr()));
            let current =
                dlvsym.map(|dlvsym| dlvsym(RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr()));
            if let Some(address) = current.filter(|address| !address.is_null()) {
                return address;
            }
        }
        dlsym(RTLD_NEXT, name.as_ptr())
    }
}

/// Calls the C library's own function, with arguments of the given types. All of them return `int`.
macro_rules! original {
    ($name:literal($($argument:expr => $type:ty),*)) => {{
        use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        type Function = unsafe extern "C" fn($($type),*) -> core::ffi::c_int;
        static ADDRESS: AtomicPtr<core::ffi::c_void> = AtomicPtr::new(core::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            ADDRESS.store($crate::c::find_original($name), Relaxed);
        }
        core::mem::transmute::<*mut core::ffi::c_void, Function>(ADDRESS.load(Relaxed))($($argument),*)
    }};
}
pub(crate) use original;
