//! `ocf-tester` from its arguments to its exit code.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::text::printable;

use super::arguments::{self, INSTANCE_VARIABLE, Invocation, Options};
use super::sequence;
use crate::output::print_line;

const USAGE: &str =
    "Usage: ocf-tester [-hvqdX] -n resource_name [-o name=value]* /full/path/to/resource/agent

Takes an OCF resource agent through a fixed sequence of actions, on this host.
`ocfkit check` tests far more, in a sandbox.

  -n name         the resource's name
  -o name=value   a parameter of the agent
  -v              show each step, and the agent's output
  -q              hide informational lines
  -d              set HA_debug=1
  -X              set OCF_TRACE_RA=1; implies -v
  -h              this text";

pub fn main(args: Vec<OsString>) -> Result<u8> {
    match arguments::parse(args) {
        Invocation::Test(options) => return test(options),
        Invocation::UnknownOption(option) => return refuse(&format!("unknown option: {option}")),
        Invocation::Help => print_line(USAGE),
        Invocation::Version => print_line(env!("CARGO_PKG_VERSION")),
    }
    Ok(0)
}

fn test(mut options: Options) -> Result<u8> {
    if std::env::var_os("OCF_ROOT").is_none_or(|root| root.is_empty()) {
        if !Path::new(DEFAULT_ROOT).is_dir() {
            return refuse(
                "You must supply the location of OCF_ROOT (common location is /usr/lib/ocf)",
            );
        }
        options.set_variable("OCF_ROOT", DEFAULT_ROOT);
    }
    let given_name = options
        .resource_variables
        .get(OsStr::new(INSTANCE_VARIABLE));
    let name = given_name
        .cloned()
        .or_else(|| std::env::var_os(INSTANCE_VARIABLE));
    if name.is_none_or(|name| name.is_empty()) {
        return refuse("You must give your resource a name, set OCF_RESOURCE_INSTANCE");
    }
    if !options.agent.exists() {
        return refuse("You must provide the full path to your resource agent");
    }
    let failures = sequence::run(options)?;
    Ok(u8::from(failures > 0))
}

fn refuse(message: &str) -> Result<u8> {
    eprintln!("{}\n{USAGE}", printable(message));
    Ok(1)
}
