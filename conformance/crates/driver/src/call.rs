//! The record of one call of an agent: what it was asked, and what it did.

use std::time::{Duration, UNIX_EPOCH};

use ocfkit_findings::{ReportedStep, Unjudged, UnjudgedCause};
use ocfkit_mocks::MockCall;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{
    Action, Code, EXIT_REASON_PREFIX, Pacemaker, State, duration, exit_reason, reaction,
};
use ocfkit_sandbox::{ExecResult, Process, Termination};
use ocfkit_source::text::{is_log, list, printable, shorten};
use ocfkit_stand_ins::ToolCall;

use crate::lines::ExecutionPath;

/// A report shows this many of the last lines of a call's output.
const REPORTED_LINES: usize = 8;
/// A shorter wait is cheap enough to repeat.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(5);
const SECONDS_PER_DAY: u64 = 86_400;
const SYSLOG_AUTH: u8 = 4;
const SYSLOG_AUTHPRIV: u8 = 10;

/// One finished call of an agent.
#[derive(Clone)]
pub struct Call {
    pub action: Action,
    /// The action with its details, as in `notify pre-start`.
    pub label: String,
    /// The state of the resource before the call.
    pub state: State,
    /// The state that Pacemaker would take the resource to be in.
    pub believed_state: State,
    /// Whether it ran as the user configured it, with no fault but a crash before it.
    pub is_ordinary: bool,
    pub pacemaker: Pacemaker,
    pub timeout: Duration,
    pub execution: ExecResult,
    /// What it added to the log file.
    pub log: String,
    pub tool_calls: Vec<ToolCall>,
    pub mock_calls: Vec<MockCall>,
    /// Empty unless the agent is a script whose lines are followed.
    pub execution_path: ExecutionPath,
    /// The agent's processes that were alive afterwards.
    pub live_processes: Vec<Process>,
    /// The paths that it wrote or removed.
    pub touched_paths: Vec<String>,
    /// The secrets among its parameters that it let others see.
    pub leaks: Vec<SecretLeak>,
    /// The numbers in its parameters that happen to be pids of its sandbox too.
    pub(crate) pid_lookalikes: Vec<u32>,
}

/// A secret parameter whose value other users of the host could read.
#[derive(Clone, PartialEq)]
pub struct SecretLeak {
    pub parameter: String,
    /// Where the value showed, as in "a command line".
    pub place: &'static str,
    /// The line that holds it, masked.
    pub line: String,
}

/// Lists the command lines of processes, for a message.
pub fn list_processes(processes: &[Process]) -> String {
    let commands = processes
        .iter()
        .map(|process| format!("`{}`", shorten(&process.command, 80)));
    list(commands)
}

impl Call {
    /// `None` if the agent did not exit by itself.
    pub fn code(&self) -> Option<Code> {
        match self.execution.termination {
            Termination::Exited(code) => Some(Code(code)),
            _ => None,
        }
    }

    pub fn gave(&self, code: Code) -> bool {
        self.code() == Some(code)
    }

    fn code_as_pacemaker_reads_it(&self) -> Option<Code> {
        let code = self.code()?;
        Some(code.as_read(&self.action, self.pacemaker))
    }

    pub fn succeeded(&self) -> bool {
        self.code_as_pacemaker_reads_it() == Some(Code::SUCCESS)
    }

    /// Why its result says nothing about the agent, if it asked a stand-in for something that the
    /// stand-in cannot do.
    pub fn unsupported_tool_call(&self) -> Option<Unjudged> {
        self.tool_calls.iter().find_map(|tool_call| {
            let tool = &tool_call.command[0];
            let feature = tool_call.unsupported.as_ref()?;
            let reason = format!(
                "the stand-in for {tool} does not support {feature}; mock that call, or use --cluster"
            );
            Some(UnjudgedCause::Checker.because(printable(&reason)))
        })
    }

    pub fn timed_out(&self) -> bool {
        self.execution.termination == Termination::TimedOut
    }

    /// The healthy state that this monitor or probe reported.
    pub fn reported_state(&self) -> Option<State> {
        self.code().and_then(State::reported_by)
    }

    /// Whether Pacemaker would see no failure in the result.
    pub fn satisfies_pacemaker(&self) -> bool {
        match self.action {
            Action::Monitor if self.believed_state != State::Stopped => {
                self.reported_state() == Some(self.believed_state)
            }
            Action::Monitor | Action::Probe => self.reported_state().is_some(),
            _ => self.succeeded(),
        }
    }

    /// Whether it used more than four fifths of its time.
    pub fn was_slow(&self) -> bool {
        self.execution.elapsed > self.timeout * 4 / 5
    }

    /// Whether it took long, and nearly all of that with nothing to do. No busy host explains that.
    pub fn waited_long(&self) -> bool {
        let waited = self.execution.waited;
        waited >= LONG_WAIT && waited >= self.execution.elapsed * 3 / 4
    }

    /// Whether it timed out in a way that a busy host could explain.
    pub fn timed_out_doubtfully(&self) -> bool {
        self.timed_out() && !self.execution.was_given_up && !self.waited_long()
    }

    /// Whether it left no trace outside logs, as far as can be seen without the witness.
    pub fn only_looked(&self) -> bool {
        let wrote_only_logs = self.touched_paths.iter().all(|path| is_log(path));
        wrote_only_logs && self.tool_calls.is_empty() && self.mock_calls.is_empty()
    }

    /// Replaces with `#` what differs from run to run: clock times, the present Unix time, and the
    /// pids of the call's sandbox.
    pub fn mask_volatile(&self, text: &str) -> String {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b':';
        text.as_bytes()
            .chunk_by(|left, right| is_numeric(left) == is_numeric(right))
            .map(|chunk| self.mask_volatile_chunk(&String::from_utf8_lossy(chunk), now))
            .collect()
    }

    /// `chunk` is either all digits and colons, or has none.
    fn mask_volatile_chunk(&self, chunk: &str, now: u64) -> String {
        let is_clock_time = chunk.len() >= 8 && chunk.matches(':').count() >= 2;
        if is_clock_time {
            return "#".into();
        }
        let mut parts: Vec<&str> = chunk.split(':').collect();
        for part in &mut parts {
            if is_recent_unix_time(part, now) || self.is_pid(part) {
                *part = "#";
            }
        }
        parts.join(":")
    }

    fn is_pid(&self, digits: &str) -> bool {
        digits.parse().is_ok_and(|number: u32| {
            self.execution.pids.contains(&number) && !self.pid_lookalikes.contains(&number)
        })
    }

    /// How it ended, in words.
    pub fn result(&self) -> String {
        match &self.execution.termination {
            Termination::Exited(code) => Code(*code).to_string(),
            Termination::Signalled(signal) => format!("death by signal {signal}"),
            Termination::TimedOut => format!("no answer within {}", duration::format(self.timeout)),
            Termination::Flooded => "endless output, and was killed".into(),
            Termination::Interrupted => "killed midway".into(),
            Termination::NotStarted(reason) => format!("no process: {reason}"),
        }
    }

    /// How it ended, as a number or one word.
    pub fn brief_result(&self) -> String {
        match self.execution.termination {
            Termination::Exited(code) => code.to_string(),
            Termination::TimedOut => "timeout".into(),
            _ => "killed".into(),
        }
    }

    pub fn exit_reason(&self) -> Option<String> {
        exit_reason(&self.execution.stderr, self.pacemaker)
    }

    /// What Pacemaker does about this result.
    pub fn consequence(&self) -> String {
        let code = self.code_as_pacemaker_reads_it();
        let reaction = reaction::describe(&self.action, code, self.believed_state);
        format!("Pacemaker {reaction}")
    }

    /// All that it printed and logged.
    pub fn output(&self) -> String {
        // An agent writes the same lines to the log file and to syslog, so one of them is enough.
        let logged = if self.log.is_empty() {
            let messages = self.execution.syslog.lines().filter_map(syslog_message);
            messages.collect::<Vec<_>>().join("\n")
        } else {
            self.log.clone()
        };
        let stdout = self.execution.stdout_text();
        let parts: Vec<&str> = [&*stdout, &self.execution.stderr, &logged]
            .into_iter()
            .map(str::trim_end)
            .filter(|part| !part.is_empty())
            .collect();
        parts.join("\n")
    }

    /// The call as a report shows it.
    pub fn to_reported_step(&self, secrets: &Secrets) -> ReportedStep {
        let output = printable(&secrets.mask(&self.output()));
        let stderr = secrets.mask(&self.execution.stderr);
        ReportedStep {
            action: self.label.clone(),
            state: Some(self.state),
            code: self.code().map(|code| code.0),
            result: self.result(),
            milliseconds: self.execution.elapsed.as_millis() as u64,
            exit_reason: exit_reason(&stderr, self.pacemaker).map(|reason| printable(&reason)),
            output: last_lines(&output),
            line: self.execution_path.deciding_line,
        }
    }
}

/// Whether the digits begin with a Unix time within a day of `now`. Fractions may follow it.
fn is_recent_unix_time(digits: &str, now: u64) -> bool {
    let seconds: Option<u64> = digits.get(..10).and_then(|seconds| seconds.parse().ok());
    seconds.is_some_and(|seconds| seconds.abs_diff(now) < SECONDS_PER_DAY)
}

/// A line of syslog without its `<priority>`. `None` for what su and PAM log, which is only noise.
fn syslog_message(line: &str) -> Option<&str> {
    let Some((priority, message)) = line.strip_prefix('<').and_then(|rest| rest.split_once('>'))
    else {
        return Some(line);
    };
    let facility = priority.parse().map(|priority: u8| priority / 8);
    match facility {
        Ok(SYSLOG_AUTH | SYSLOG_AUTHPRIV) => None,
        _ => Some(message),
    }
}

/// The end of the output, without the exit reason, which a report shows apart.
fn last_lines(output: &str) -> String {
    let lines: Vec<&str> = output
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with(EXIT_REASON_PREFIX))
        .collect();
    let first_shown = lines.len().saturating_sub(REPORTED_LINES);
    let shown: Vec<String> = lines[first_shown..]
        .iter()
        .map(|line| shorten(line, 300))
        .collect();
    shown.join("\n")
}
