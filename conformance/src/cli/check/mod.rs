//! `ocfkit check`.
//!
//! `command` turns the flags into a suite and a `Checker`, which checks one subject. `plan` decides
//! which subjects are run, each as a `Job`, and `batch` runs many side by side. `since` compares each with
//! an earlier commit.

mod batch;
mod checker;
mod command;
mod demo;
mod earlier_commit;
mod fingerprint;
mod job;
mod plan;
mod save;
mod since;
mod watch;

pub use command::CheckCommand;
