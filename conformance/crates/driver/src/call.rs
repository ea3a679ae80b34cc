//! The record of what an agent was asked, and what it did.

use std::time::Duration;

use ocfkit_findings::{ReportedStep, Unjudged, UnjudgedCause};
use ocfkit_mocks::MockCall;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, Code, Pacemaker, State, duration, reaction};
use ocfkit_sandbox::{ExecResult, Process, Termination};
use ocfkit_source::text::{list, printable, shorten};
use ocfkit_stand_ins::ToolCall;

use crate::Step;
use crate::lines::ExecutionPath;

const SHOWN_LINES: usize = 8;

#[derive(Clone)]
pub struct Call {
    pub action: Action,
    /// The action with its particulars, as in `notify pre-start`.
    pub label: String,
    pub state: State,
    /// The state that Pacemaker would take the resource to be in.
    pub believed: State,
    /// Whether it ran as the user configured it, with no fault but a crash before it.
    pub ordinary: bool,
    pub pacemaker: Pacemaker,
    pub timeout: Duration,
    pub outcome: ExecResult,
    /// What it added to the log file.
    pub log: String,
    pub tool_calls: Vec<ToolCall>,
    pub mock_uses: Vec<MockCall>,
    /// Empty unless the agent is a script that can be followed.
    pub trail: ExecutionPath,
    /// The agent's processes that were alive afterwards.
    pub left: Vec<Process>,
    /// The paths that it wrote or removed.
    pub touched: Vec<String>,
    /// The secrets among its parameters that it let others see.
    pub leaks: Vec<SecretLeak>,
    /// The numbers in its parameters that might be taken for pids.
    pub(super) given: Vec<u32>,
}

#[derive(Clone, PartialEq)]
pub struct SecretLeak {
    pub parameter: String,
    /// Where the value showed, as in "a command line".
    pub place: &'static str,
    /// The line that holds it, masked.
    pub line: String,
}

pub fn name_processes(processes: &[Process]) -> String {
    list(
        processes
            .iter()
            .map(|process| format!("`{}`", shorten(&process.command, 80))),
    )
}

impl Call {
    pub fn code(&self) -> Option<Code> {
        match self.outcome.ending {
            Termination::Exited(code) => Some(Code(code)),
            _ => None,
        }
    }

    pub fn gave(&self, code: Code) -> bool {
        self.code() == Some(code)
    }

    fn code_as_read(&self) -> Option<Code> {
        self.code()
            .map(|code| code.as_read(&self.action, self.pacemaker))
    }

    pub fn succeeded(&self) -> bool {
        self.code_as_read() == Some(Code::SUCCESS)
    }

    /// Why its result says nothing about the agent, if it asked a stand-in for what that cannot do.
    pub fn beyond_stand_ins(&self) -> Option<Unjudged> {
        let (tool, what) = self
            .tool_calls
            .iter()
            .find_map(|it| Some((&it.command[0], it.unsupported.as_ref()?)))?;
        let reason = format!(
            "the stand-in for {tool} does not support {what}; mock that call, or use --cluster"
        );
        Some(UnjudgedCause::Checker.because(printable(&reason)))
    }

    pub fn timed_out(&self) -> bool {
        self.outcome.ending == Termination::TimedOut
    }

    /// The healthy state that this monitor or probe reported.
    pub fn reports(&self) -> Option<State> {
        self.code().and_then(State::reported_by)
    }

    /// Whether Pacemaker is content with the result.
    pub fn is_good(&self) -> bool {
        match self.action {
            Action::Monitor if self.believed != State::Stopped => {
                self.reports() == Some(self.believed)
            }
            Action::Monitor | Action::Probe => self.reports().is_some(),
            _ => self.succeeded(),
        }
    }

    /// Whether it used more than four fifths of its time.
    pub fn was_slow(&self) -> bool {
        self.outcome.elapsed > self.timeout * 4 / 5
    }

    /// The text without what differs from run to run: clock times, the present time, and its sandbox's pids.
    pub fn steady(&self, text: &str) -> String {
        let now = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let is_pid =
            |number: u32| self.outcome.pids.contains(&number) && !self.given.contains(&number);
        let is_now = |digits: &str| {
            digits
                .get(..10)?
                .parse()
                .ok()
                .map(|time: u64| time.abs_diff(now) < 86_400)
        };
        let blank = |run: &[u8]| {
            let run = String::from_utf8_lossy(run);
            let steady = |part| {
                if is_now(part) == Some(true) || str::parse(part).is_ok_and(is_pid) {
                    "#"
                } else {
                    part
                }
            };
            let is_clock = run.len() >= 8 && run.matches(':').count() >= 2;
            if is_clock {
                "#".into()
            } else {
                run.split(':').map(steady).collect::<Vec<_>>().join(":")
            }
        };
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b':';
        text.as_bytes()
            .chunk_by(|a, b| is_numeric(a) == is_numeric(b))
            .map(blank)
            .collect()
    }

    pub fn result(&self) -> String {
        match &self.outcome.ending {
            Termination::Exited(code) => Code(*code).to_string(),
            Termination::Signalled(signal) => format!("death by signal {signal}"),
            Termination::TimedOut => format!("no answer within {}", duration::show(self.timeout)),
            Termination::Flooded => "endless output, and was killed".into(),
            Termination::Interrupted => "killed midway".into(),
            Termination::NotStarted(reason) => format!("no process: {reason}"),
        }
    }

    pub fn brief_result(&self) -> String {
        match self.outcome.ending {
            Termination::Exited(code) => code.to_string(),
            Termination::TimedOut => "timeout".into(),
            _ => "killed".into(),
        }
    }

    pub fn exit_reason(&self) -> Option<String> {
        ocfkit_ocf::exit_reason(&self.outcome.stderr, self.pacemaker)
    }

    /// What Pacemaker does about this result.
    pub fn consequence(&self) -> String {
        format!(
            "Pacemaker {}",
            reaction::to(&self.action, self.code_as_read(), self.believed)
        )
    }

    /// All that it printed and logged. An agent logs to the file and to syslog alike.
    pub fn output(&self) -> String {
        // The bookkeeping of su and PAM, in the two facilities for authorisation, is only noise here.
        let entry = |line: &str| match line.strip_prefix('<').and_then(|rest| rest.split_once('>'))
        {
            Some((priority, _))
                if priority
                    .parse()
                    .is_ok_and(|priority: u8| matches!(priority / 8, 4 | 10)) =>
            {
                String::new()
            }
            Some((_, text)) => format!("{text}\n"),
            None => format!("{line}\n"),
        };
        let logged = if self.log.is_empty() {
            self.outcome.syslog.lines().map(entry).collect()
        } else {
            self.log.clone()
        };
        let stdout = self.outcome.printed();
        let parts = [&*stdout, &self.outcome.stderr, &logged].map(str::trim_end);
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn step(&self, secrets: &Secrets) -> ReportedStep {
        let output = printable(&secrets.mask(&self.output()));
        let lines: Vec<&str> = output
            .lines()
            .filter(|line| {
                !line.trim().is_empty() && !line.starts_with(ocfkit_ocf::EXIT_REASON_PREFIX)
            })
            .collect();
        let shown: Vec<String> = lines[lines.len().saturating_sub(SHOWN_LINES)..]
            .iter()
            .map(|line| shorten(line, 300))
            .collect();
        ReportedStep {
            action: self.label.clone(),
            state: Some(self.state),
            code: self.code().map(|code| code.0),
            result: self.result(),
            milliseconds: self.outcome.elapsed.as_millis() as u64,
            exit_reason: ocfkit_ocf::exit_reason(
                &secrets.mask(&self.outcome.stderr),
                self.pacemaker,
            )
            .map(|reason| printable(&reason)),
            output: shown.join("\n"),
            line: self.trail.ending,
        }
    }
}

#[derive(Clone)]
pub enum TranscriptEntry {
    Call(Box<Call>),
    /// Something that ocfkit did.
    Event(String),
}

/// All that happened in one session.
#[derive(Clone, Default)]
pub struct Transcript {
    pub entries: Vec<TranscriptEntry>,
    /// Each move, with the number of entries before it.
    pub moves: Vec<(usize, Step)>,
    /// The first entry that `ocfkit run` has no word for.
    pub wordless_from: Option<usize>,
    /// Whether the user's set-up was left out.
    pub is_unprepared: bool,
    /// The rule that it was made for, once that is done.
    pub maker: &'static str,
}

impl Transcript {
    /// The calls, each with its place among the entries.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &Call)> {
        self.entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| match entry {
                TranscriptEntry::Call(call) => Some((index, &**call)),
                TranscriptEntry::Event(_) => None,
            })
    }

    pub fn steps(&self, length: usize, secrets: &Secrets) -> Vec<ReportedStep> {
        let step = |entry: &TranscriptEntry| match entry {
            TranscriptEntry::Call(call) => call.step(secrets),
            TranscriptEntry::Event(text) => ReportedStep {
                action: printable(text),
                ..ReportedStep::default()
            },
        };
        self.entries[..length].iter().map(step).collect()
    }

    /// The moves that led to the first `length` entries.
    pub fn moves_to(&self, length: usize) -> impl Iterator<Item = &Step> {
        self.moves
            .iter()
            .filter(move |(before, _)| *before < length)
            .map(|(_, made)| made)
    }

    /// The words with which `ocfkit run` repeats the first `length` entries.
    pub fn words(&self, length: usize) -> Option<Vec<String>> {
        self.wordless_from
            .is_none_or(|from| from >= length)
            .then(|| self.moves_to(length).map(Step::to_string).collect())
    }
}
