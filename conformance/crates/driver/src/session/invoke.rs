//! Makes one call of the agent, and gathers all that it did.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use log::debug;
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, DEFAULT_TIMEOUT, metadata};
use ocfkit_sandbox::{Exec, ExecResult, IdleLimit, Interrupt};
use ocfkit_stand_ins::point_at_stand_ins;

use super::Session;
use super::options::ActionHangs;
use super::user_commands::excuse_bypassed_mock;
use crate::call::{Call, LONG_WAIT};
use crate::environment::{AGENT_UMASK, Environment};
use crate::instance::CallRequest;
use crate::lines::{CallPurpose, ExecutionPath, Script};
use crate::secret_leaks::find_leaks;
use crate::timeouts::{TimeLimits, excuse_timeout};
use crate::transcript::TranscriptEntry;

const KEPT_OUTPUT_BYTES: usize = 4 << 10;

impl<'a> Session<'a> {
    /// Calls the agent and records the call. Fails, after recording it, if its result says nothing
    /// about the agent.
    pub(super) fn invoke(
        &mut self,
        request: CallRequest,
        interrupt: Option<Interrupt>,
    ) -> Result<Call> {
        ensure!(
            !self.options.hanging_actions.contains(&request.action),
            ActionHangs(request.action)
        );
        let allowed = self.allowed_time(&request);
        let announced = allowed.min(self.options.max_wait.unwrap_or(allowed));
        let mut waited = announced.min(self.give_up_after.unwrap_or(announced));
        let patience = self.options.patience.filter(|_| waited > LONG_WAIT);
        let idle_limit = match self.max_idle {
            Some(length) => Some(IdleLimit::InAll(length)),
            None => patience.map(IdleLimit::BeyondSkipped),
        };

        let mut exec = self.agent_command(&request.action, waited);
        exec.env = self
            .complete_environment(request.environment, announced)
            .variables;
        exec.interrupt = interrupt;
        exec.idle_limit = idle_limit;
        let execution = self.execute_agent(exec)?;
        if let Some(limit) = idle_limit
            && execution.was_given_up
        {
            waited = limit.length();
        }
        let mut call = self.gather_call(request.action, request.label, waited, execution)?;

        let limits = TimeLimits { allowed, waited };
        let mut excuse = excuse_bypassed_mock(&call.execution)
            .or_else(|| excuse_timeout(&call.action, &call.execution, limits));
        if self.options.patience.is_some() && self.needs_real_time(&call) {
            self.transcript.was_cut_short = true;
            excuse = Some(UnjudgedCause::Checker.because("a trial cannot tell how this wait ends"));
        }
        let has_usual_parameters = self.instance.parameters == self.fixture.settings.parameters;
        self.instance.is_ordinary &= has_usual_parameters && excuse.is_none();
        call.is_ordinary = self.instance.is_ordinary;
        if excuse.is_none() && !self.options.is_manual {
            excuse = call.unsupported_tool_call();
        }
        self.record_call(&call);
        match excuse {
            Some(excuse) => Err(excuse.into()),
            None => Ok(call),
        }
    }

    /// Whether a call on trial has timed out in a way that says nothing about an exact run.
    fn needs_real_time(&self, call: &Call) -> bool {
        let execution = &call.execution;
        if execution.was_given_up {
            return self.max_idle.is_none();
        }
        // To the fast clock a new file looks old, and the call may have waited for a fresh one.
        let may_be_misled = execution
            .clock_is_ahead_since
            .is_some_and(|time| self.machine.has_written_since(time));
        call.timed_out() && may_be_misled
    }

    /// The timeout that the user has set, or else the one that the agent advertises.
    fn allowed_time(&self, request: &CallRequest) -> Duration {
        if let Some(timeout) = self.fixture.settings.timeout(&request.action) {
            return timeout;
        }
        self.fixture
            .metadata
            .best_action(&request.action, self.instance.action_role(), request.depth)
            .and_then(|advertised| advertised.timeout)
            .unwrap_or(DEFAULT_TIMEOUT)
    }

    fn followed_script(&self) -> Option<&'a Script> {
        self.fixture.script().filter(|_| self.options.follows_lines)
    }

    /// Adds what does not depend on the action. Later additions replace earlier ones.
    fn complete_environment(&self, mut environment: Environment, timeout: Duration) -> Environment {
        environment.set_meta("timeout", timeout.as_millis());
        let parameters = self.fixture.parameter_variables(&self.instance.parameters);
        environment.variables.extend(parameters);
        if let Some(edit) = &self.edit_environment {
            edit(&mut environment);
        }
        self.fixture.add_user_variables(&mut environment);
        point_at_stand_ins(&mut environment.variables, self.fixture.facts());
        if let Some(script) = self.followed_script() {
            script.add_variables(&mut environment.variables);
        }
        environment
    }

    fn agent_command(&self, action: &Action, timeout: Duration) -> Exec {
        let keep_bytes = if *action == Action::MetaData || self.options.keeps_all_output {
            metadata::MAX_BYTES / 2
        } else {
            KEPT_OUTPUT_BYTES
        };
        Exec {
            cwd: self.machine.agent_cwd.clone(),
            umask: AGENT_UMASK,
            keep_bytes,
            keep_pipes_open: !self.options.is_manual,
            ..Exec::new(
                &self.fixture.agent.path,
                &[action.as_sent().name()],
                timeout,
            )
        }
    }

    fn execute_agent(&mut self, exec: Exec) -> Result<ExecResult> {
        self.publish_cluster()?;
        let started_at = Instant::now();
        let mut execution = self.machine.sandbox.exec(exec)?;
        // Unless it is a trial, a call with line markers is only a repetition.
        if self.followed_script().is_none() || self.options.is_trial {
            self.fixture.add_time_in_calls(started_at.elapsed());
        }
        execution.stderr = self.fixture.agent.restore_source_paths(&execution.stderr);
        Ok(execution)
    }

    /// Reads from the machine what the call has done there.
    fn gather_call(
        &mut self,
        action: Action,
        label: String,
        timeout: Duration,
        execution: ExecResult,
    ) -> Result<Call> {
        let execution_path = self.collect_execution_path(&action, &execution)?;
        let calls_of_mocks = self.machine.mocks.take_calls(&mut self.machine.sandbox)?;
        self.fixture.mock_usage.record_calls(&calls_of_mocks);
        self.fixture.mock_usage.record_commands(&execution);
        self.has_acted |= action != Action::Probe;
        let live_processes = self.machine.agent_processes()?;
        let changes = self.machine.take_file_changes()?;
        let tool_calls = self.stand_ins.take_calls(&mut self.machine.sandbox)?;
        let mut call = Call {
            action,
            label,
            state: self.instance.state,
            believed_state: self.instance.believed_state,
            is_ordinary: self.instance.is_ordinary,
            pacemaker: self.fixture.settings.pacemaker(),
            timeout,
            pid_lookalikes: self.find_pid_lookalikes(&execution),
            execution,
            log: changes.new_log_text,
            tool_calls,
            mock_calls: calls_of_mocks,
            execution_path,
            live_processes,
            touched_paths: changes.paths,
            leaks: Vec::new(),
        };
        call.leaks = find_leaks(&call, &self.instance.parameters, &mut self.machine.sandbox)?;
        Ok(call)
    }

    fn collect_execution_path(
        &mut self,
        action: &Action,
        execution: &ExecResult,
    ) -> Result<ExecutionPath> {
        let Some(script) = self.followed_script() else {
            return Ok(ExecutionPath::default());
        };
        let purpose = match action {
            Action::MetaData => CallPurpose::Help,
            _ => CallPurpose::Action,
        };
        script.collect_trace(&mut self.machine.sandbox, execution, purpose)
    }

    /// The numbers in the parameters and their defaults that are also pids of the call.
    fn find_pid_lookalikes(&self, execution: &ExecResult) -> Vec<u32> {
        let declared = self.fixture.metadata.parameters.iter();
        let defaults = declared.filter_map(|parameter| parameter.default.as_ref());
        let values = self.instance.parameters.values().chain(defaults);
        values
            .flat_map(|value| value.split(|c: char| !c.is_ascii_digit()))
            .filter_map(|digits| digits.parse().ok())
            .filter(|number| execution.pids.contains(number))
            .collect()
    }

    fn record_call(&mut self, call: &Call) {
        debug!(
            "case {}: call {} from {}: {} in {} ms",
            self.case_number,
            call.label,
            call.state,
            call.brief_result(),
            call.execution.elapsed.as_millis()
        );
        let mut recorded = Box::new(call.clone());
        // A check keeps thousands of calls, so it drops their bulkiest parts.
        if !self.options.is_manual {
            recorded.execution.drop_trace();
            recorded.touched_paths = Vec::new();
            recorded.execution_path.visits = Vec::new();
        }
        self.transcript
            .entries
            .push(TranscriptEntry::Call(recorded));
    }
}
