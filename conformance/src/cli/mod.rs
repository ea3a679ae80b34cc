//! The command line: arguments in, exit code out.

mod batch;
mod check;
mod checker;
mod explain;
mod fingerprint;
mod generate;
mod lint;
mod merge;
mod new;
mod output;
mod plan;
mod recipes;
mod resource;
mod run;
mod save;
mod scenario;
mod snippet;
mod terminal;
mod verify;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use ocfkit_compat::{ocft, tester};

const NO_SANDBOX_HINT: &str = "Containers often forbid them. Allow user namespaces or run the container with \
                                   --privileged. Every command but `scenario` also takes --no-sandbox, which lets the \
                                   agent act on this system; `check` and `run` also take --vm.";

/// Checks OCF resource agents, and writes new ones
#[derive(Parser)]
#[command(
    name = "ocfkit",
    version,
    max_term_width = 100,
    after_help = "Exit codes: 0 nothing at the denied level failed, 1 findings, 2 could not judge, or bad input."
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
    Merge(merge::Merge),
    Recipes(recipes::List),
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

pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let outcome = match args
        .next()
        .as_ref()
        .and_then(|program| std::path::Path::new(program).file_name()?.to_str())
    {
        Some("ocf-tester") => tester::main(args.collect()),
        Some("ocft") => ocft::main(args.collect()),
        _ => run(),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        terminal::complain(&error);
        if error.is::<ocfkit_sandbox::SandboxRefused>() {
            anstream::eprintln!("{NO_SANDBOX_HINT}");
        }
        2
    }))
}

fn run() -> Result<u8> {
    let command = Arguments::parse().command;
    if matches!(
        command,
        Command::Check(_) | Command::Run(_) | Command::Lint(_) | Command::Verify(_)
    ) {
        // Its answer takes as long as several calls of an agent.
        std::thread::spawn(ocfkit_settings::installed::version);
    }
    match command {
        Command::Check(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Lint(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Recipes(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::New(command) => command.run(),
        Command::Scenario(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Snippet(command) => command.run(),
        Command::Tester(passed) => tester::main(passed.arguments),
        Command::Ocft(passed) => ocft::main(passed.arguments),
        Command::Generate(command) => command.run(Arguments::command()),
    }
}
