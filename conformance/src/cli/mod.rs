//! The command line: arguments in, exit code out.

mod check;
mod explain;
mod generate;
mod lint;
mod new;
mod output;
mod resource;
mod run;
mod scenario;
mod snippet;
mod verify;

use std::io::Write;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::finding::{RuleInfo, policy};
use crate::rules;

pub const NO_SANDBOX_HINT: &str = "Containers often forbid them. Allow user namespaces or run the container with \
                                   --privileged. Every command but `scenario` also takes --no-sandbox, which lets the \
                                   agent act on this system.";

/// Checks OCF resource agents, and writes new ones
#[derive(Parser)]
#[command(
    name = "ocfkit",
    version,
    max_term_width = 100,
    after_help = "Exit codes: 0 nothing at the denied level failed, 1 findings, 2 could not run or bad input."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(Box<check::Check>),
    Run(Box<run::Run>),
    Lint(lint::Lint),
    Explain(explain::Explain),
    New(new::New),
    Scenario(scenario::Scenario),
    Verify(verify::Verify),
    Snippet(snippet::Snippet),
    /// Act as ocf-tester, on this host
    Tester(Passed),
    /// Act as ocft, in a sandbox
    Ocft(Passed),
    #[command(subcommand)]
    Generate(generate::Generate),
}

/// Arguments that a drop-in reads by its original's rules.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Passed {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<std::ffi::OsString>,
}

pub fn main() -> Result<u8> {
    match Arguments::parse().command {
        Command::Check(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Lint(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::New(command) => command.run(),
        Command::Scenario(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Snippet(command) => command.run(),
        Command::Tester(passed) => crate::compat::tester::main(passed.arguments),
        Command::Ocft(passed) => crate::compat::ocft::main(passed.arguments),
        Command::Generate(command) => command.run(),
    }
}

/// Every rule of every command, by family.
fn families() -> Vec<(&'static str, Vec<&'static RuleInfo>)> {
    let mut all: Vec<_> = rules::FAMILIES
        .iter()
        .map(|(family, rules)| (*family, rules.iter().map(|rule| &rule.info).collect()))
        .collect();
    all.push(("Clusters", crate::scenario::RULES.to_vec()));
    all.push(("Configurations", crate::verify::RULES.to_vec()));
    all.push(("Suites", vec![&policy::STALE_WAIVER]));
    all
}

fn catalogue() -> Vec<&'static RuleInfo> {
    families().into_iter().flat_map(|(_, rules)| rules).collect()
}

/// Writes to standard output, with colours only on a terminal. A reader that has left is no error.
fn print(text: &str) -> Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
