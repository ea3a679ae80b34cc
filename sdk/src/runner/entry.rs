//! From the command line and the environment to an exit code.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use super::dispatch;
use crate::backend::{ClusterBackend, CommandBackend, LogBackend};
use crate::context::{FEATURE_SET_VARIABLE, Invocation};
use crate::{Agent, Context, Definition, log};

impl<A: Agent> Definition<A> {
    /// Performs the action that the command line names. Return the result from `main`.
    pub fn run(self) -> ExitCode {
        let action_name = env::args_os().nth(1).map(to_text).unwrap_or_default();
        let cx = Context::new(Invocation {
            agent_name: self.name,
            advertised_timeout: self.timeout_of(&action_name),
            action_name,
            variables: read_cluster_variables(),
            cluster: ClusterBackend::Tools,
            commands: CommandBackend::Host,
            log: LogBackend::Host,
        });
        let reply = dispatch::run(&self, &cx);
        if let Some(reason) = &reply.reason {
            print_exit_reason(&cx, reason);
        }
        let _ = io::stdout().write_all(reply.output.as_bytes());
        ExitCode::from(reply.code as u8)
    }
}

fn read_cluster_variables() -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in env::vars_os() {
        let bytes = name.as_encoded_bytes();
        if bytes.starts_with(b"OCF_") || bytes.starts_with(b"HA_") {
            variables.insert(to_text(name), to_text(value));
        }
    }
    variables
}

fn to_text(text: OsString) -> String {
    text.to_string_lossy().into_owned()
}

fn print_exit_reason(cx: &Context, reason: &str) {
    let prefix = cx
        .variable("OCF_EXIT_REASON_PREFIX")
        .unwrap_or("ocf-exit-reason:");
    let reason = log::format_exit_reason(reason, cx.variable(FEATURE_SET_VARIABLE));
    let _ = io::stderr().write_all(format!("{prefix}{reason}\n").as_bytes());
}
