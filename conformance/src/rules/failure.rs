//! The ways in which a rule can end without passing.

use crate::driver::{Call, CutShort, Entry, Transcript};
use crate::finding::Level;
use crate::ocf::State;
use crate::sandbox::Process;
use crate::text::{list, shorten};

pub type Judged<T = ()> = Result<T, Halt>;

pub enum Halt {
    Failed(Box<Failure>),
    /// The rule applies, but could not run.
    Skipped(String),
    Inapplicable(String),
    /// It passed, and has something to say.
    Remark(String),
}

impl Halt {
    pub fn inapplicable<T>(reason: impl Into<String>) -> Judged<T> {
        Err(Self::Inapplicable(reason.into()))
    }

    /// Changes a failure, and leaves the rest alone.
    pub fn amend(self, change: impl FnOnce(Failure) -> Failure) -> Self {
        match self {
            Self::Failed(failure) => change(*failure).into(),
            other => other,
        }
    }

    /// The gravest failure among several results; failing that, the first skip.
    pub fn gravest(results: impl IntoIterator<Item = Judged>) -> Judged {
        let rank = |result: &Judged| match result {
            Err(Self::Failed(failure)) => (0, failure.level),
            Err(Self::Skipped(_)) => (1, None),
            Err(Self::Remark(_)) => (2, None),
            Ok(()) => (3, None),
            Err(Self::Inapplicable(_)) => (4, None),
        };
        results.into_iter().min_by_key(rank).unwrap_or_else(|| Self::inapplicable("there is nothing to try"))
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Skipped(if error.is::<CutShort>() { error.to_string() } else { format!("it could not run: {error:#}") })
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

pub struct Failure {
    pub message: String,
    pub expected: String,
    pub seen: String,
    pub consequence: Option<String>,
    /// Up to the call that showed it.
    pub transcript: Transcript,
    /// Two failures with the same cause are one finding.
    pub cause: Option<String>,
    /// A milder level than the rule's.
    pub level: Option<Level>,
    /// The cell of the matrix that is to blame.
    pub cell: Option<(String, State)>,
    /// Whether `ocfkit run` would show it.
    pub replayable: bool,
}

impl Failure {
    pub fn new(
        transcript: &Transcript,
        message: impl Into<String>,
        expected: impl Into<String>,
        seen: impl Into<String>,
    ) -> Self {
        Self {
            message: message.into(),
            expected: expected.into(),
            seen: seen.into(),
            consequence: None,
            transcript: transcript.clone(),
            cause: None,
            level: None,
            cell: None,
            replayable: false,
        }
    }

    /// A call gave the wrong result.
    pub fn wrong_result(transcript: &Transcript, call: &Call, expected: impl Into<String>) -> Self {
        let message = format!("{} on a {} resource gave {}", call.label, call.state, call.result());
        let cause = match call.timed_out() {
            true => format!("{} timed out", call.action),
            false => format!("{} {} {}", call.action, call.state, call.brief_result()),
        };
        Self {
            consequence: Some(call.consequence()),
            cause: Some(cause),
            ..Self::new(transcript, message, expected, call.result()).blaming(call)
        }
    }

    pub fn blaming(self, call: &Call) -> Self {
        Self { cell: call.ordinary.then(|| (super::matrix::row(call), call.state)), replayable: true, ..self }
    }

    /// Drops the entries after the one at `index`.
    pub fn up_to(mut self, index: usize) -> Self {
        self.transcript.entries.truncate(index + 1);
        self
    }

    pub fn causing(self, consequence: impl Into<String>) -> Self {
        Self { consequence: Some(consequence.into()), ..self }
    }

    /// Says under which circumstances it happened.
    pub fn given(self, circumstances: &str) -> Self {
        Self { message: format!("{circumstances}, {}", self.message), ..self }
    }

    pub fn only(self, level: Level) -> Self {
        Self { level: Some(level), ..self }
    }

    pub fn only_if(self, milder: bool, level: Level) -> Self {
        if milder { self.only(level) } else { self }
    }

    /// Whether a busy machine could explain it.
    pub fn involves_timeout(&self) -> bool {
        self.transcript.entries.iter().any(|entry| matches!(entry, Entry::Call(call) if call.timed_out()))
    }
}

pub fn name_processes(processes: &[Process]) -> String {
    list(processes.iter().map(|process| format!("`{}`", shorten(&process.command, 80))))
}
