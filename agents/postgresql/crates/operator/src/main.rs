//! `ocfkit-pg`: the operator's command for ocf:ocfkit:postgresql.
//!
//! It reads and changes the cluster through Pacemaker's tools, and has the agent ask the servers.

mod assess;
mod cluster;
mod copy;
mod dialogue;
mod force;
mod metrics;
mod render;
mod resource;
mod scheduler;
mod status;
mod switchover;
mod tools;
mod warnings;
mod xml;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use dialogue::Confirmation;
use render::Format;
use resource::Resource;

/// Shows and steers a PostgreSQL cluster under Pacemaker. Run it as root on any node.
///
/// A command that changes something first says what that would cost, and asks. The exit code is 0
/// on success, 1 after a refusal or a failure, and 2 for a mistake in the arguments.
#[derive(Parser)]
#[command(name = "ocfkit-pg", version)]
struct Arguments {
    /// The resource, if the cluster has several of ocf:ocfkit:postgresql
    #[arg(short, long, global = true, value_name = "ID")]
    resource: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show each node's role, lag and fitness, and whether a failover would lose commits
    Status {
        #[arg(short, long, value_enum, default_value_t)]
        format: Format,
    },
    /// Hand the primary's role to a standby, losing nothing
    Switchover {
        /// The new primary [default: the best standby]
        node: Option<String>,
        /// The time in which it must replay what the primary has written so far
        #[arg(long, value_name = "TIME", default_value = "5s", value_parser = humantime::parse_duration)]
        max_lag: Duration,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Replace a standby's data with a new copy. The old data is kept aside
    Copy {
        node: String,
        /// Return once the copy is asked for
        #[arg(long)]
        no_wait: bool,
        /// Take back a request that is not yet fulfilled
        #[arg(long, conflicts_with_all = ["no_wait", "dry_run"])]
        cancel: bool,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Promote a node that the election refuses, accepting the loss of what it lacks
    Override {
        node: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    #[command(hide = true)]
    ManPage,
}

fn run(Arguments { resource, command }: Arguments) -> Result<()> {
    let resource = || Resource::find(resource.as_deref());
    match command {
        Command::Status { format } => {
            let (cluster, survey) = resource()?.inspect()?;
            let status = assess::assess(&cluster, &survey);
            let text = render::render(&status, format)?;
            Ok(std::io::stdout().write_all(text.as_bytes())?)
        }
        Command::Switchover {
            node,
            max_lag,
            confirmation,
        } => switchover::run(&resource()?, node, max_lag, &confirmation),
        Command::Copy {
            node, cancel: true, ..
        } => copy::cancel(&resource()?, &node),
        Command::Copy {
            node,
            no_wait,
            confirmation,
            ..
        } => copy::run(&resource()?, &node, !no_wait, &confirmation),
        Command::Override { node, confirmation } => force::run(&resource()?, &node, &confirmation),
        Command::ManPage => Ok(clap_mangen::Man::new(Arguments::command())
            .section("8")
            .render(&mut std::io::stdout())?),
    }
}

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("ocfkit-pg: {}", dialogue::printable(&format!("{error:#}")));
    ExitCode::FAILURE
}
