//! A library that each program in a sandbox loads, so that time can pass faster there.
//!
//! It puts the clocks ahead by an offset, which the sandbox's server raises. A wait with a timeout
//! is entered in a table, and made in short slices until its time has come by those clocks.
//!
//! Each exported function stands for the C library's of that name, and demands what that does.

#![no_std]
#![allow(clippy::missing_safety_doc)]

mod c;
mod clocks;
mod deadlines;
mod page;
mod shared;
mod waits;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    c::abort()
}
