//! ocfkit: a conformance checker and scaffolder for OCF resource agents.

mod cli;
mod driver;
mod finding;
mod metadata;
mod ocf;
mod report;
mod rules;
mod sandbox;
mod scaffold;
mod suite;
mod text;
mod toml_file;
mod xml;

use std::path::Path;
use std::process::ExitCode;

use report::style::{BAD, paint};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let name = args.first().and_then(|program| Path::new(program).file_name()?.to_str()).unwrap_or_default();
    // The one binary plays several parts, chosen by the name under which it runs.
    let outcome = match name {
        sandbox::KEEPER => sandbox::keeper_main().map(|()| 0),
        driver::BYSTANDER => loop {
            std::thread::park();
        },
        tool if driver::tools::NAMES.contains(&tool) => driver::tools::main(tool, &args[1..]),
        _ => cli::main(),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        anstream::eprintln!("{} {}", paint(BAD, "error:"), text::printable(&format!("{error:#}")));
        if error.is::<sandbox::Refused>() {
            anstream::eprintln!("{}", cli::NO_SANDBOX_HINT);
        }
        2
    }))
}
