//! Parses the arguments, and runs the command that they name.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use ocfkit_compat::{ocft, tester};
use ocfkit_sandbox::SandboxRefused;
use ocfkit_settings::installed;

use super::{
    check, debug_log, explain, generate, lint, merge, new, recipes, run, scenario, snippet,
    terminal, verify,
};

const NO_SANDBOX_HINT: &str = "Containers often forbid them. Allow user namespaces or run the \
    container with --privileged. Every command but `scenario` also takes --no-sandbox, which lets \
    the agent act on this system; `check` and `run` also take --vm.";

/// Checks OCF resource agents, and writes new ones
#[derive(Parser)]
#[command(
    name = "ocfkit",
    version,
    max_term_width = 100,
    after_help = "Exit codes: 0 nothing at the denied level failed, 1 findings, 2 could not judge, or bad input."
)]
struct Arguments {
    /// Log what ocfkit does to standard error
    #[arg(long, global = true, display_order = 900)]
    debug: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(Box<check::CheckCommand>),
    Run(Box<run::RunCommand>),
    Lint(lint::LintCommand),
    Merge(merge::MergeCommand),
    Recipes(recipes::RecipesCommand),
    Explain(explain::ExplainCommand),
    New(new::NewCommand),
    Scenario(scenario::ScenarioCommand),
    Verify(verify::VerifyCommand),
    Snippet(snippet::SnippetCommand),
    /// Act as ocf-tester, on this host
    Tester(DropInArgs),
    /// Act as ocft, in a sandbox
    Ocft(DropInArgs),
    #[command(subcommand)]
    Generate(generate::GenerateCommand),
}

/// Arguments that a drop-in parses itself, as its original does.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct DropInArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let program = PathBuf::from(args.next().unwrap_or_default());
    let result = match program.file_name().and_then(OsStr::to_str) {
        Some("ocf-tester") => tester::main(args.collect()),
        Some("ocft") => ocft::main(args.collect()),
        _ => run_command(Arguments::parse()),
    };
    match result {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            terminal::print_error(&error);
            if error.is::<SandboxRefused>() {
                anstream::eprintln!("{NO_SANDBOX_HINT}");
            }
            ExitCode::from(2)
        }
    }
}

fn run_command(Arguments { debug, command }: Arguments) -> Result<u8> {
    if debug {
        debug_log::enable()?;
    }
    if matches!(
        command,
        Command::Check(_) | Command::Run(_) | Command::Lint(_) | Command::Verify(_)
    ) {
        // Ask early, since the answer takes as long as several calls of an agent.
        std::thread::spawn(installed::version);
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
        Command::Tester(args) => tester::main(args.arguments),
        Command::Ocft(args) => ocft::main(args.arguments),
        Command::Generate(command) => command.run(Arguments::command()),
    }
}
