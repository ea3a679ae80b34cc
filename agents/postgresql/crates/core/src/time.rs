//! Times are milliseconds since boot, and durations are milliseconds.

pub const SECOND: u64 = 1000;
