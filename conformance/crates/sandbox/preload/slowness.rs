//! What a sandbox tells the library that makes a program slow.

use core::ffi::CStr;

/// It holds the program's name and the chosen arguments, with nulls between them.
pub const CHOICE_PATH: &CStr = c"/ocfkit/bin/slow-program";
pub const MAX_CHOICE_BYTES: usize = 1024;
pub const DELAY_SECONDS: i64 = 3;
