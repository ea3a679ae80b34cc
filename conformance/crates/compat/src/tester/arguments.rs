//! The command line of ocf-tester. It is read by hand, in order to take just what the original
//! does.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub const INSTANCE_VARIABLE: &str = "OCF_RESOURCE_INSTANCE";

/// Environment variables by their names.
pub type Variables = BTreeMap<OsString, OsString>;

/// What the command line asks for.
pub enum Invocation {
    Test(Options),
    Help,
    Version,
    UnknownOption(String),
}

#[derive(Default)]
pub struct Options {
    pub agent: PathBuf,
    pub verbose: bool,
    pub quiet: bool,
    /// For every call of the agent.
    pub variables: Variables,
    /// The resource's name and parameters, without which `meta-data` must work.
    pub resource_variables: Variables,
}

impl Options {
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// Takes `name=value`. Without an equals sign, the name is also the value.
    fn set_parameter(&mut self, assignment: &OsStr) {
        let mut parts = assignment
            .as_bytes()
            .splitn(2, |&byte| byte == b'=')
            .map(OsStr::from_bytes);
        let mut variable = OsString::from("OCF_RESKEY_");
        variable.push(parts.next().unwrap_or_default());
        let value = parts.next().unwrap_or(assignment);
        self.resource_variables.insert(variable, value.into());
    }
}

/// Whatever follows the agent is ignored.
pub fn parse(args: Vec<OsString>) -> Invocation {
    let mut options = Options::default();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        match arg.to_string_lossy().as_ref() {
            "-n" => {
                let name = args.next().unwrap_or_default();
                options
                    .resource_variables
                    .insert(INSTANCE_VARIABLE.into(), name);
            }
            "-o" => options.set_parameter(&args.next().unwrap_or_default()),
            "-v" => options.verbose = true,
            "-q" => options.quiet = true,
            "-d" => options.set_variable("HA_debug", "1"),
            "-X" => {
                options.set_variable("OCF_TRACE_RA", "1");
                options.verbose = true;
            }
            "--version" => return Invocation::Version,
            "--help" => return Invocation::Help,
            // Not only -h: the original takes any other short option for it.
            option if option.starts_with('-') && option.len() == 2 => return Invocation::Help,
            option if option.starts_with('-') => return Invocation::UnknownOption(option.into()),
            _ => {
                options.agent = arg.into();
                break;
            }
        }
    }
    Invocation::Test(options)
}
