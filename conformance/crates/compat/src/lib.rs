//! Drop-ins for the test tools of resource-agents. Their output and exit codes are an interface that scripts rely on.

pub mod ocft;
mod ocft_config;
mod ocft_script;
pub mod tester;

/// Prints a line. A reader that has left is no reason to leave a resource half started.
fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(anstream::stdout(), "{line}");
}
