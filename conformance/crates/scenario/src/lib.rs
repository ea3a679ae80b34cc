//! Failure scenarios on a real Pacemaker cluster.
//!
//! [`load()`] reads a scenario file and finds its mistakes before anything boots. [`run()`] boots a
//! cluster, performs each step, waits for its expectation, and returns the findings with a
//! timeline. [`check`] generates the standard stories for one agent and runs them the same way;
//! given write and read commands, it also checks that no data is lost.

mod actions;
mod configuration;
mod data;
mod expect;
mod file;
mod load;
mod observer;
mod options;
mod rules;
mod run;
mod scenario;
mod step;
mod step_runner;
mod stories;
mod timeline;
mod validate;

pub use data::rules::DATA_RULES;
pub use load::load;
pub use options::{NodeShell, RunOptions};
pub use rules::{CLUSTER_INVARIANTS, STEP_RULE, STORY_RULES};
pub use run::run;
pub use stories::check;
