//! Calls the agent on this host, as a shell would, but with a time limit.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, DEFAULT_TIMEOUT, duration};
use ocfkit_sandbox::{Collect, Supervisor, SupervisorOptions, Termination, users};

use super::arguments::Variables;
use crate::output::print_line;

pub const TIMEOUT_VARIABLE: &str = "OCF_RESKEY_CRM_meta_timeout";
const MAX_OUTPUT_BYTES: usize = 1 << 20;

// The exit codes that a shell gives for a command that did not exit by itself.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
const SIGNAL_BASE: i32 = 128;

pub struct AgentCaller {
    agent: PathBuf,
    pub variables: Variables,
    /// Empty until the agent has given its own.
    pub metadata: Metadata,
    supervisor: Supervisor,
}

/// How one call of the agent ended.
pub struct Reply {
    pub code: i32,
    pub output: Vec<u8>,
}

impl AgentCaller {
    pub fn new(agent: &Path, variables: Variables) -> Result<Self> {
        Ok(Self {
            // A bare name must not be looked up in PATH.
            agent: Path::new(".").join(agent),
            variables,
            metadata: Metadata::default(),
            supervisor: Supervisor::for_this_process()?,
        })
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(OsStr::new(name));
    }

    pub fn secrets(&self) -> Secrets {
        let to_string = |text: &OsString| text.to_string_lossy().into_owned();
        let variables: BTreeMap<String, String> = self
            .variables
            .iter()
            .map(|(name, value)| (to_string(name), to_string(value)))
            .collect();
        Secrets::from_pairs(&variables)
    }

    pub fn call(&mut self, action: &str, collect: Collect) -> Result<Reply> {
        self.supervise(self.command(action), action, collect)
    }

    pub fn call_as_nobody(&mut self, action: &str, collect: Collect) -> Result<Reply> {
        let user = users::nobody();
        let mut command = self.command(action);
        command.uid(user.uid).gid(user.gid);
        self.supervise(command, action, collect)
    }

    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.agent);
        command.arg(action).envs(&self.variables).process_group(0);
        command
    }

    /// Twice what the agent is told, or advertises, so that only a hang is cut short.
    fn time_limit(&self, action: &Action) -> Duration {
        let told = self
            .variables
            .get(OsStr::new(TIMEOUT_VARIABLE))
            .and_then(|milliseconds| milliseconds.to_str()?.parse::<u32>().ok())
            .map(|milliseconds| Duration::from_millis(milliseconds.into()));
        let advertised = self
            .metadata
            .actions
            .iter()
            .filter(|advertised| advertised.name == *action)
            .filter_map(|advertised| advertised.timeout);
        2 * advertised.chain(told).max().unwrap_or(DEFAULT_TIMEOUT)
    }

    fn supervise(&mut self, command: Command, action: &str, collect: Collect) -> Result<Reply> {
        let limit = self.time_limit(&Action::from_name(action));
        let options = SupervisorOptions {
            idle_limit: None,
            collect,
            timeout: limit,
            keep_bytes: MAX_OUTPUT_BYTES,
            interrupt: None,
        };
        let result = self.supervisor.run(command, options)?;
        let mut output = result.stdout;
        let code = match result.termination {
            Termination::Exited(code) => code,
            Termination::Signalled(signal) => SIGNAL_BASE + signal,
            Termination::NotStarted(reason) => {
                let is_missing = reason.starts_with("No such file");
                output = reason.into();
                if is_missing {
                    NOT_FOUND
                } else {
                    NOT_EXECUTABLE
                }
            }
            _ => {
                let limit = duration::format(limit);
                print_line(format!(
                    "* {action} was killed: it did not end within {limit}, or wrote without end"
                ));
                1
            }
        };
        Ok(Reply { code, output })
    }
}
