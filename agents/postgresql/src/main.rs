//! ocf:ocfkit:postgresql.
//!
//! A server is always started as a standby, and becomes writable only in promote, after an
//! election.
//!
//! Each action is a procedure of `ocfkit-pg-core`: it gathers facts, decides on actions, and has
//! those carried out. `ocfkit-pg-host` does the gathering and the acting, and leaves rewinds and
//! copies to a worker in the background.

use std::process::ExitCode;
use std::time::Duration;

use ocf_sdk::Definition;
use ocfkit_pg_host::{Postgres, agent, worker};
use ocfkit_pg_survey::SURVEY_ACTION;

fn main() -> ExitCode {
    if let Some(exit_code) = worker::run_if_requested() {
        return exit_code;
    }
    let seconds = Duration::from_secs;
    Definition::<Postgres>::promotable("postgresql")
        .version(env!("CARGO_PKG_VERSION"))
        .notify(agent::notify)
        .reload(agent::reload)
        .reload_agent(agent::reload_agent)
        .action(SURVEY_ACTION, agent::survey)
        .refresh_score_every(seconds(120))
        .monitor(0, seconds(5))
        .timeout("monitor", seconds(10))
        .timeout("start", seconds(300))
        .timeout("stop", seconds(60))
        .timeout("promote", seconds(120))
        .timeout("demote", seconds(120))
        .timeout("notify", seconds(60))
        .run()
}
