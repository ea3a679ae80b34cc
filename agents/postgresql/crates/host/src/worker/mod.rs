//! The processes that outlive the action which began them, and run as the server's user.
//!
//! The repair worker rewinds, copies or recovers a data directory, and reports its state on
//! standard output. It deletes only its own partial copies: data is moved or copied aside. The
//! other process archives the spool.

mod clone_command;
mod copy;
mod entry;
pub(crate) mod job;
mod outcome;
mod own_files;
pub(crate) mod push;
mod rewind;
mod unfinished;

pub use entry::run_if_requested;
