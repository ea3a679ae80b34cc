//! ocf:ocfkit:redis.
//!
//! A server is always started as a replica of nobody. The SDK runs the election, on the positions
//! that [`data`] finds.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`parameters`], [`files`], [`marker`] | The parameters, and files that the agent keeps |
//! | [`config`] | Reads the user's configuration, and writes the server's |
//! | [`server`] | Talks to the running server |
//! | [`data`] | Finds out how far the data has got |
//! | [`replication`] | Has the server follow or lead |
//! | [`process`] | Checks the host, and starts and ends the server |
//! | [`handover`], [`health`] | Judge the server's state |
//! | [`agent`] | Maps Pacemaker's actions to all that |

mod agent;
mod config;
mod data;
mod files;
mod handover;
mod health;
mod marker;
mod parameters;
mod process;
mod replication;
mod server;
#[cfg(test)]
mod server_tests;

use std::process::ExitCode;

fn main() -> ExitCode {
    agent::definition().run()
}
