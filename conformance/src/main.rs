//! ocfkit: a conformance checker and scaffolder for OCF resource agents.

mod cib;
mod cli;
mod cluster;
mod compat;
mod driver;
mod finding;
mod metadata;
mod ocf;
mod report;
mod rules;
mod sandbox;
mod scaffold;
mod scenario;
mod suite;
mod text;
mod toml_file;
mod verify;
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
        "ocf-tester" => compat::tester::main(std::env::args_os().skip(1).collect()),
        cluster::spy::NAME => cluster::spy::main(&args[1..]),
        cluster::fence_agent::NAME => cluster::fence_agent::main(&args[1..]),
        "ocft" => compat::ocft::main(std::env::args_os().skip(1).collect()),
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
