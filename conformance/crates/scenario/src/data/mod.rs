//! Checks the data of the standard stories, with the user's `--write` and `--read` commands.

mod analysis;
pub mod checker;
pub mod log;
pub mod rules;
pub mod workload;
