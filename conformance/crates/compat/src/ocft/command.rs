//! The command line of ocft: `make`, `test` and `clean`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ocfkit_source::files::{self, list_dir};
use ocfkit_source::text::printable;

use super::runner::{self, RunOptions};
use super::state::StateDir;
use super::{latin1, parser};
use crate::output::print_line;

/// Where resource-agents installs its configurations.
const CONFIGS: &str = "/usr/share/resource-agents/ocft/configs";

/// Runs the test cases of ocft configurations, in a sandbox
#[derive(Parser)]
#[command(name = "ocft", version)]
enum Arguments {
    /// Check configurations, and remember them for `test`
    Make {
        /// The directory that holds them
        #[arg(short, default_value = CONFIGS)]
        dir: PathBuf,
        /// Their names [default: all]
        agents: Vec<String>,
    },
    /// Run the cases
    Test(TestCommand),
    /// Forget what `make` and `test` remembered
    Clean,
}

#[derive(clap::Args)]
struct TestCommand {
    /// Show every call and its output
    #[arg(short)]
    verbose: bool,
    /// Run only the cases that failed last time
    #[arg(short)]
    incremental: bool,
    /// Have the shell library trace the agent
    #[arg(short = 'X')]
    trace: bool,
    /// Let the cases act on this system
    #[arg(long)]
    no_sandbox: bool,
    /// Names of configurations, or paths [default: all that were made]
    agents: Vec<String>,
}

pub fn main(mut args: Vec<OsString>) -> Result<u8> {
    // The original has `ocft help -v`.
    if args.first().is_some_and(|command| command == "help") {
        args.retain(|arg| arg != "-v");
    }
    args.insert(0, "ocft".into());
    let state = StateDir::locate()?;
    // The original has one code for every failure.
    match Arguments::parse_from(args).run(&state) {
        Ok(true) => Ok(0),
        Ok(false) => Ok(1),
        Err(error) => {
            eprintln!("ERROR: {}", printable(&format!("{error:#}")));
            Ok(1)
        }
    }
}

impl Arguments {
    /// Returns whether no test failed.
    fn run(self, state: &StateDir) -> Result<bool> {
        match self {
            Self::Test(command) => return command.run(state),
            Self::Make { dir, agents } => make(&dir, agents, state)?,
            Self::Clean => state.remove()?,
        }
        Ok(true)
    }
}

fn make(dir: &Path, mut names: Vec<String>, state: &StateDir) -> Result<()> {
    if names.is_empty() {
        names = list_dir(dir);
    }
    ensure!(
        !names.is_empty(),
        "{} holds no configuration",
        dir.display()
    );
    fs::create_dir_all(state.made_dir())?;
    for path in names.iter().map(|name| dir.join(name)) {
        let name = path.file_name().unwrap_or_default();
        let config = parser::read(&path)?;
        for (number, case) in config.cases.iter().enumerate() {
            let title = latin1::to_printable(&case.title);
            let line = format!("Making '{}':  - case {number}: {title}", name.display());
            print_line(printable(&line));
        }
        files::write(&state.made_dir().join(name), fs::read(&path)?)?;
    }
    Ok(())
}

impl TestCommand {
    /// Returns whether every configuration passed.
    fn run(&self, state: &StateDir) -> Result<bool> {
        let names = if self.agents.is_empty() {
            list_dir(&state.made_dir())
        } else {
            self.agents.clone()
        };
        ensure!(
            !names.is_empty(),
            "name a configuration, or run `ocft make` first"
        );
        let mut all_passed = true;
        for name in &names {
            all_passed &= self.test_config(&find_config(name, state)?, state)?;
        }
        Ok(all_passed)
    }

    /// Returns whether its cases ran and passed.
    fn test_config(&self, path: &Path, state: &StateDir) -> Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let selected = if self.incremental {
            state.read_failures(&name)
        } else {
            None
        };
        let options = RunOptions {
            verbose: self.verbose,
            trace: self.trace,
            sandboxed: !self.no_sandbox,
        };
        let config = parser::read(path)?;
        let Some(failed) = runner::run(&printable(&name), &config, selected.as_deref(), options)?
        else {
            return Ok(false);
        };
        state.record_failures(&name, &failed);
        Ok(failed.is_empty())
    }
}

/// Looks among those that were made, then among the installed ones, and then takes it for a path.
fn find_config(name: &str, state: &StateDir) -> Result<PathBuf> {
    let candidates = [
        state.made_dir().join(name),
        Path::new(CONFIGS).join(name),
        name.into(),
    ];
    candidates
        .into_iter()
        .find(|path| path.is_file())
        .with_context(|| format!("there is no configuration {name} in {CONFIGS}"))
}
