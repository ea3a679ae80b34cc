//! Runs the user's shell commands and mocks beside the agent.

use anyhow::{Context, Result};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_mocks::Mock;
use ocfkit_ocf::DEFAULT_TIMEOUT;
use ocfkit_sandbox::{Exec, ExecResult, Termination};
use ocfkit_source::text::{parse_number_lines, printable};

use super::Session;

/// The shell's exit codes for a command that it cannot run, and for one that it cannot find.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
const MAX_DATA_BYTES: usize = 4 << 20;

impl Session<'_> {
    /// Adds a mock that answers before any other, and returns its number.
    pub fn add_mock(&mut self, mock: &Mock) -> Result<usize> {
        let processes_before = self.machine.agent_processes()?;
        let sandbox = &mut self.machine.sandbox;
        let mocks = &mut self.machine.mocks;
        let template = self.fixture.shell_template(sandbox);
        let number = mocks.next_number();
        mocks.add(sandbox, std::slice::from_ref(mock), &template)?;
        self.fixture.mock_usage.record_mock(mock);
        self.record_unrepeatable(format!("a mock answers for {}", mock.name()));
        self.disown_changes(&processes_before)?;
        Ok(number)
    }

    /// Whether the `--serves` command, if there is one, gives the expected answer.
    pub fn serving_matches(&mut self, should_serve: bool) -> Result<bool> {
        let Some(command) = &self.fixture.settings.serves else {
            return Ok(true);
        };
        let timeout = DEFAULT_TIMEOUT.min(self.options.max_wait.unwrap_or(DEFAULT_TIMEOUT));
        let execution = self.run_shell(command, |exec| Exec { timeout, ..exec })?;
        match execution.termination {
            Termination::Exited(code) if !matches!(code, NOT_EXECUTABLE | NOT_FOUND) => {
                let serves = code == 0;
                Ok(serves == should_serve)
            }
            // A client may well wait for a service that has gone.
            Termination::TimedOut if !should_serve => Ok(true),
            _ => {
                let label = "the --serves command";
                Err(self
                    .fixture
                    .command_failure(label, command, &execution)
                    .into())
            }
        }
    }

    /// Stores a value with the `--write` command. The inner error means that the service refused.
    pub fn write_value(&mut self, value: u32) -> Result<Result<(), String>> {
        let command = self.fixture.settings.write.as_deref();
        let answer = self.run_data_command("the --write command", command, Some(value))?;
        Ok(answer.map(|_| ()))
    }

    /// Lists the stored values with the `--read` command. The inner error means that the service
    /// refused.
    pub fn read_values(&mut self) -> Result<Result<Vec<u32>, String>> {
        let command = self.fixture.settings.read.as_deref();
        self.run_data_command("the --read command", command, None)
    }

    /// Returns the numbers that the command prints.
    fn run_data_command(
        &mut self,
        label: &str,
        command: Option<&str>,
        value: Option<u32>,
    ) -> Result<Result<Vec<u32>, String>> {
        let command = command.with_context(|| format!("{label} is not given"))?;
        let execution = self.run_shell(command, |mut exec| {
            if let Some(value) = value {
                exec.env.insert("VALUE".into(), value.to_string());
            }
            exec.timeout = DEFAULT_TIMEOUT;
            exec.keep_bytes = MAX_DATA_BYTES;
            exec
        })?;
        if execution.termination == Termination::Exited(0) {
            let values = parse_number_lines(&execution.stdout_text()).collect();
            return Ok(Ok(values));
        }
        let failure = self.fixture.command_failure(label, command, &execution);
        match execution.termination {
            Termination::Exited(NOT_EXECUTABLE | NOT_FOUND) => Err(failure.into()),
            _ => Ok(Err(failure.reason)),
        }
    }

    /// Runs a shell command whose effects do not count as the agent's. It gets the parameters that
    /// the resource has at this moment.
    pub fn run_foreign_command(
        &mut self,
        command: &str,
        adapt: impl FnOnce(Exec) -> Exec,
    ) -> Result<ExecResult> {
        let processes_before = self.machine.agent_processes()?;
        let attributes_before = self.attribute_objects()?;
        self.instance.is_ordinary = false;

        let fixture = self.fixture;
        let configured_variables = fixture.parameter_variables(&fixture.settings.parameters);
        let current_variables = fixture.parameter_variables(&self.instance.parameters);
        let execution = self.run_shell(command, |mut exec| {
            for name in configured_variables.keys() {
                exec.env.remove(name);
            }
            exec.env.extend(current_variables);
            adapt(exec)
        })?;

        let mut event = format!("$ {command}");
        if self.options.is_manual {
            let output = format!("\n{}{}", execution.stdout_text(), execution.stderr);
            event += &output.trim_end().replace('\n', "\n  | ");
        }
        self.record_event(event);

        for attribute in self.attribute_objects()? {
            if !attributes_before.contains(&attribute) {
                self.foreign_attributes.insert(attribute);
            }
        }
        self.disown_changes(&processes_before)?;
        Ok(execution)
    }

    /// Runs a shell command beside the agent, with the cluster as the agent sees it.
    pub(super) fn run_shell(
        &mut self,
        command: &str,
        adapt: impl FnOnce(Exec) -> Exec,
    ) -> Result<ExecResult> {
        self.publish_cluster()?;
        let sandbox = &mut self.machine.sandbox;
        let exec = adapt(self.fixture.shell_command(sandbox, command));
        let execution = sandbox.exec(exec)?;
        // These would be taken for the next call's.
        self.stand_ins.take_calls(sandbox)?;
        self.machine.mocks.take_calls(sandbox)?;
        match excuse_bypassed_mock(&execution) {
            Some(excuse) => Err(excuse.into()),
            None => Ok(execution),
        }
    }
}

/// Why a result says nothing, if a real command was about to run in the place of its mock.
pub(super) fn excuse_bypassed_mock(execution: &ExecResult) -> Option<Unjudged> {
    let program = printable(execution.refused_programs.first()?);
    let reason = format!(
        "{program} was called past its mock, and kept from running; mock that path, in the sandbox"
    );
    Some(UnjudgedCause::Settings.because(reason))
}
