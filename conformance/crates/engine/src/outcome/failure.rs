//! One way in which an agent breaks a rule, with the calls that show it.

use std::fmt;

use ocfkit_driver::{Call, Step, Transcript};
use ocfkit_findings::Level;
use ocfkit_ocf::{Action, Code, State};
use ocfkit_source::document::SourceLocation;

use super::matrix_cell::CellPosition;

/// What a rule expected of the agent.
#[derive(Clone)]
pub enum Expected {
    /// The last call gives this code.
    Code(Code),
    /// The monitor that follows the blamed call gives this code.
    MonitorGives(Code),
    Text(String),
}

impl Expected {
    /// The one code that the last call should have given, if that is all there is to it.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Code(code) | Self::MonitorGives(code) => Some(*code),
            Self::Text(_) => None,
        }
    }
}

impl Default for Expected {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<Code> for Expected {
    fn from(code: Code) -> Self {
        Self::Code(code)
    }
}

impl From<String> for Expected {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Expected {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "{code}"),
            Self::MonitorGives(code) => write!(f, "monitor gives {code}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Default)]
pub struct Failure {
    pub message: String,
    pub expected: Expected,
    pub seen: String,
    /// What Pacemaker does next, or what else comes of it.
    pub consequence: Option<String>,
    /// Up to the call that showed it.
    pub transcript: Transcript,
    /// Of two failures with the same cause, one may follow from the other. No report shows this
    /// text.
    pub cause: Option<String>,
    /// A milder level than the rule's.
    pub level: Option<Level>,
    /// What the rule varied to bring it about. This is the rest of its id, after the rule's name.
    pub variation: Vec<String>,
    /// Tells it from other failures that have the same id.
    pub site: Option<String>,
    pub blamed_action: Option<Action>,
    /// The cell of the matrix that is to blame.
    pub cell: Option<CellPosition>,
    /// Whether `ocfkit run` with the same steps would show it.
    pub shows_in_run: bool,
    pub location: Option<SourceLocation>,
    /// What the disturbance that brought it about changes, if one did.
    pub disturbance_target: Option<&'static str>,
}

impl Failure {
    pub fn new(
        transcript: &Transcript,
        message: impl Into<String>,
        expected: impl Into<Expected>,
        seen: impl Into<String>,
    ) -> Self {
        Self {
            message: message.into(),
            expected: expected.into(),
            seen: seen.into(),
            transcript: transcript.clone(),
            ..Self::default()
        }
    }

    /// A call gave the wrong result.
    pub fn wrong_result(
        transcript: &Transcript,
        call: &Call,
        expected: impl Into<Expected>,
    ) -> Self {
        let message = format!(
            "{} on a {} resource gave {}",
            call.label,
            call.state,
            call.result()
        );
        let cause = if call.timed_out() {
            format!("{} timed out", call.action)
        } else {
            format!("{} {} {}", call.action, call.state, call.brief_result())
        };
        Self::new(transcript, message, expected, call.result())
            .blaming(call)
            .with_consequence(call.consequence())
            .with_cause(cause)
    }

    /// Names the call that is at fault, which need not be the last.
    pub fn blaming(mut self, call: &Call) -> Self {
        self.blamed_action = Some(call.action.clone());
        self.cell = CellPosition::from_call(call);
        self.shows_in_run = true;
        self
    }

    /// Drops the entries of the transcript after the one at `index`.
    pub fn ending_at(mut self, index: usize) -> Self {
        self.transcript.entries.truncate(index + 1);
        self
    }

    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Begins the message with the circumstances, as in "after a reboot".
    pub fn in_circumstances(mut self, circumstances: &str) -> Self {
        self.message = format!("{circumstances}, {}", self.message);
        self
    }

    pub fn with_consequence(mut self, consequence: impl Into<String>) -> Self {
        self.consequence = Some(consequence.into());
        self
    }

    pub fn with_cause(mut self, cause: impl Into<String>) -> Self {
        self.cause = Some(cause.into());
        self
    }

    /// Keeps it from being taken for a repetition of a failure that looks alike.
    pub fn without_cause(mut self) -> Self {
        self.cause = None;
        self
    }

    pub fn at_site(mut self, site: impl Into<String>) -> Self {
        self.site = Some(site.into());
        self
    }

    /// Puts what was varied into the id, before any inner variation.
    ///
    /// A rule mostly leaves this to its context, which also notes that the variation was tried.
    pub fn in_variation(mut self, name: impl ToString) -> Self {
        self.variation.insert(0, name.to_string());
        self
    }

    /// Says that `ocfkit run` shows it, though no call is blamed.
    pub fn shown_by_run(mut self) -> Self {
        self.shows_in_run = true;
        self
    }

    /// Reports it at a milder level than the rule's.
    pub fn lowered_to(mut self, level: Level) -> Self {
        self.level = Some(level);
        self
    }

    pub fn lowered_if(self, condition: bool, level: Level) -> Self {
        if condition {
            self.lowered_to(level)
        } else {
            self
        }
    }

    /// The level at which it is reported.
    pub(crate) fn level_within(&self, rule_level: Level) -> Level {
        self.level.unwrap_or(rule_level).max(rule_level)
    }

    /// Whether a report would not tell the two apart.
    pub(crate) fn has_same_identity(&self, other: &Self) -> bool {
        self.variation == other.variation && self.site == other.site
    }

    /// Whether a busy machine could explain it.
    pub(crate) fn involves_doubtful_timeout(&self) -> bool {
        let mut calls = self.transcript.calls();
        calls.any(|(_, call)| call.timed_out_doubtfully())
    }

    pub(crate) fn involves_timeout(&self) -> bool {
        self.transcript.calls().any(|(_, call)| call.timed_out())
    }

    /// The call that showed it. A notification may have come after that.
    pub(crate) fn last_call(&self) -> Option<&Call> {
        let blames_notify = self.blamed_action == Some(Action::Notify);
        let mut calls = self.transcript.calls().map(|(_, call)| call);
        calls.rfind(|call| call.action != Action::Notify || blames_notify)
    }

    /// Whether both end in the same answer to the same call.
    pub(crate) fn ends_like(&self, other: &Self) -> bool {
        match (self.last_call(), other.last_call()) {
            (Some(ours), Some(theirs)) => Answer::from_call(ours) == Answer::from_call(theirs),
            _ => false,
        }
    }

    /// Whether it has all the steps by which the other came about, and then shows the very same.
    pub fn repeats(&self, other: &Self) -> bool {
        let mut own_steps = self.steps_that_change();
        let has_its_steps = other
            .steps_that_change()
            .all(|step| own_steps.any(|own| own == step));
        self.ends_like(other) && has_its_steps && self.comparable_seen() == other.comparable_seen()
    }

    fn steps_that_change(&self) -> impl Iterator<Item = &Step> {
        let steps = self.transcript.steps_up_to(self.transcript.entries.len());
        steps.filter(|step| step.action().is_none_or(|action| action.op().is_some()))
    }

    /// What was seen, without the result, since the timeout that was waited for differs from rule
    /// to rule.
    fn comparable_seen(&self) -> Option<String> {
        let call = self.last_call()?;
        let without_result = self.seen.replace(&call.result(), "");
        Some(call.mask_volatile(&without_result))
    }
}

/// A call, and what the agent made of it.
#[derive(PartialEq)]
struct Answer {
    action: Action,
    state: State,
    result: String,
    /// The plain words of the exit reason. The rest tends to quote a value.
    reason: Vec<String>,
}

impl Answer {
    fn from_call(call: &Call) -> Self {
        let reason = call.exit_reason().unwrap_or_default();
        let plain_words = reason
            .split_whitespace()
            .filter(|word| word.chars().all(char::is_alphabetic));
        Self {
            action: call.action.clone(),
            state: call.state,
            result: call.brief_result(),
            reason: plain_words.map(String::from).collect(),
        }
    }
}
