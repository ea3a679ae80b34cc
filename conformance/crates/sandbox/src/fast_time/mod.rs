//! Lets time pass faster in a sandbox while nothing there can go on until a timer runs out.
//!
//! The programs take their clocks and their timeouts from the library in `preload`. Where any waits
//! in a way that the library cannot hurry, time passes as usual.

mod blocked;

mod skipper;

pub use skipper::TimeSkipper;
