//! Drop-ins for the two test tools of resource-agents, whose output and exit codes scripts rely on.
//!
//! [`tester`] replaces `ocf-tester`, which takes an agent through a fixed sequence of actions.
//! [`ocft`] replaces `ocft`, which runs the test cases in a configuration file.

pub mod ocft;
mod output;
pub mod tester;
