//! Runs another program that reads a script. It never runs the script, so it needs no sandbox.

use std::io::ErrorKind;

use crate::prelude::*;

/// ShellCheck's time and memory grow much faster than a script. The largest agents have 100 KiB.
const MAX_BYTES: usize = 256 << 10;

/// What the first of `programs` that is installed prints for the script on its standard input.
pub fn run_linter(programs: &[&str], arguments: &[&str], script: &str) -> RuleResult<String> {
    if script.len() > MAX_BYTES {
        return NotPassed::left_out(format!("the script has more than {} KiB", MAX_BYTES >> 10));
    }
    for program in programs {
        let linter = duct::cmd(*program, arguments)
            .env("LC_ALL", "C.UTF-8")
            .env_remove("SHELLCHECK_OPTS");
        match linter.stdin_bytes(script).stderr_null().unchecked().read() {
            Ok(printed) => return Ok(printed),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return NotPassed::left_out(format!("{program} cannot be run: {error}")),
        }
    }
    NotPassed::left_out(format!("{} is not installed", programs[0]))
}
