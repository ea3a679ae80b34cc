//! What a step demands of a call or a command.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use ocfkit_driver::{Call, Session};
use ocfkit_ocf::{Action, Code, State, duration};
use ocfkit_sandbox::{ExecResult, Termination};
use ocfkit_source::text::{matches_wildcard, shorten};

const MAX_SHOWN_LENGTH: usize = 300;

/// How a call or a command must end.
#[derive(Clone, Default)]
pub enum WantedResult {
    /// What Pacemaker hopes for; of a command, 0.
    #[default]
    Usual,
    Any,
    /// Any other exit code, but for those that a misspelt action or command gives.
    Failure,
    Timeout,
    Codes(Vec<i32>),
}

#[derive(Clone, Default)]
pub struct Expectation {
    pub result: WantedResult,
    /// A part of the exit reason.
    pub reason: Option<String>,
    /// A part of what it prints or logs.
    pub output: Option<String>,
    /// A pattern for a command line or a request that a mock must get.
    pub asks: Option<String>,
    /// An empty value stands for none, here and in `score`.
    pub attributes: BTreeMap<String, String>,
    pub score: Option<String>,
    pub within: Option<Duration>,
}

/// What was expected, and what was seen instead.
pub(super) struct Mismatch {
    pub expected: String,
    pub seen: String,
}

/// What Pacemaker, or a shell, would hope for.
struct UsualResult {
    is_met: bool,
    description: String,
}

fn quote_or_none(value: &str) -> String {
    if value.is_empty() {
        "none".into()
    } else {
        format!("{:?}", shorten(value, MAX_SHOWN_LENGTH))
    }
}

fn describe_exit_code(code: i32) -> String {
    format!("exit code {code}")
}

fn answer_within(limit: Duration) -> String {
    format!("an answer within {}", duration::format(limit))
}

impl Expectation {
    fn wanted_texts(&self) -> impl Iterator<Item = &String> {
        [&self.reason, &self.output, &self.asks]
            .into_iter()
            .flatten()
    }

    /// The texts that may hold placeholders.
    pub(super) fn texts(&self) -> Vec<&str> {
        self.wanted_texts()
            .chain(self.attributes.values())
            .map(String::as_str)
            .collect()
    }

    pub(super) fn demands_something(&self) -> bool {
        let wants_result = !matches!(self.result, WantedResult::Any);
        let wants_text = self.wanted_texts().any(|text| !text.is_empty());
        let wants_attribute = !self.attributes.is_empty() || self.score.is_some();
        wants_result || wants_text || wants_attribute || self.within.is_some()
    }

    /// The first way in which a call of the agent falls short.
    pub(super) fn check_call(
        &self,
        call: &Call,
        session: &mut Session,
    ) -> Result<Option<Mismatch>> {
        let mismatch = self
            .check_call_result(call)
            .or_else(|| self.check_exit_reason(call, session))
            .or_else(|| self.check_mock_calls(call, session));
        if mismatch.is_some() {
            return Ok(mismatch);
        }
        self.check_effects(&call.execution, &call.output(), session)
    }

    /// The first way in which a shell command falls short.
    pub(super) fn check_command(
        &self,
        outcome: &ExecResult,
        session: &mut Session,
    ) -> Result<Option<Mismatch>> {
        let output = format!("{}{}", outcome.stdout_text(), outcome.stderr);
        let usual = UsualResult {
            is_met: outcome.termination == Termination::Exited(0),
            description: describe_exit_code(0),
        };
        let is_not_found = matches!(outcome.termination, Termination::Exited(126 | 127));
        let expected = match self.unmet_result(outcome, usual, describe_exit_code) {
            Some(expected) => expected,
            None if is_not_found && matches!(self.result, WantedResult::Failure) => {
                "a failure of a command that exists".into()
            }
            None => return self.check_effects(outcome, &output, session),
        };
        let mut seen = match outcome.termination {
            Termination::Exited(code) => describe_exit_code(code),
            _ => "no answer".into(),
        };
        if !output.trim().is_empty() {
            seen += &format!(", saying {}", quote_or_none(output.trim()));
        }
        Ok(Some(Mismatch { expected, seen }))
    }

    fn check_call_result(&self, call: &Call) -> Option<Mismatch> {
        let description = match call.action {
            Action::Monitor if call.believed_state != State::Stopped => {
                call.believed_state.code().to_string()
            }
            Action::Monitor | Action::Probe => "a healthy state".into(),
            _ => Code::SUCCESS.to_string(),
        };
        let usual = UsualResult {
            is_met: call.satisfies_pacemaker(),
            description,
        };
        let expected =
            match self.unmet_result(&call.execution, usual, |code| Code(code).to_string()) {
                Some(expected) => expected,
                None if call.gave(Code::UNIMPLEMENTED)
                    && matches!(self.result, WantedResult::Failure) =>
                {
                    "a failure of an action that it knows".into()
                }
                None => return None,
            };
        Some(Mismatch {
            expected,
            seen: call.result(),
        })
    }

    /// The wanted result in words, unless that is how it ended.
    fn unmet_result(
        &self,
        outcome: &ExecResult,
        usual: UsualResult,
        describe_code: impl Fn(i32) -> String,
    ) -> Option<String> {
        let timed_out = outcome.termination == Termination::TimedOut;
        if let Some(limit) = self.within
            && timed_out
            && !matches!(self.result, WantedResult::Timeout)
        {
            return Some(answer_within(limit));
        }
        match &self.result {
            WantedResult::Any => None,
            WantedResult::Usual => (!usual.is_met).then_some(usual.description),
            WantedResult::Timeout => (!timed_out).then(|| "no answer in time".into()),
            WantedResult::Failure => {
                let has_failed =
                    !usual.is_met && matches!(outcome.termination, Termination::Exited(_));
                (!has_failed).then(|| "a failure".into())
            }
            WantedResult::Codes(codes) => {
                let is_met = codes
                    .iter()
                    .any(|code| outcome.termination == Termination::Exited(*code));
                let descriptions: Vec<String> = codes.iter().copied().map(describe_code).collect();
                (!is_met).then(|| descriptions.join(" or "))
            }
        }
    }

    fn check_exit_reason(&self, call: &Call, session: &Session) -> Option<Mismatch> {
        let wanted = session.expand(self.reason.as_ref()?);
        if call.exit_reason().unwrap_or_default().contains(&wanted) {
            return None;
        }
        // Pacemaker cuts a long reason, perhaps in the middle of a secret.
        let masked = call
            .to_reported_step(&session.secrets())
            .exit_reason
            .unwrap_or_default();
        Some(Mismatch {
            expected: format!("an exit reason with {wanted:?}"),
            seen: quote_or_none(&masked),
        })
    }

    fn check_mock_calls(&self, call: &Call, session: &Session) -> Option<Mismatch> {
        let wanted = session.expand(self.asks.as_ref()?);
        let pattern = format!("*{wanted}*");
        let asked: Vec<&str> = call
            .mock_calls
            .iter()
            .map(|mock_call| mock_call.request.as_str())
            .collect();
        if asked
            .iter()
            .any(|request| matches_wildcard(&pattern, request))
        {
            return None;
        }
        Some(Mismatch {
            expected: format!("a mock is asked {wanted:?}"),
            seen: quote_or_none(&asked.join("; ")),
        })
    }

    /// What calls and commands have in common: output, time, attributes and the score.
    fn check_effects(
        &self,
        outcome: &ExecResult,
        output: &str,
        session: &mut Session,
    ) -> Result<Option<Mismatch>> {
        if let Some(wanted) = &self.output {
            let wanted = session.expand(wanted);
            if !output.contains(&wanted) {
                return Ok(Some(Mismatch {
                    expected: format!("output with {wanted:?}"),
                    seen: quote_or_none(output.trim()),
                }));
            }
        }
        if let Some(limit) = self.within
            && outcome.elapsed > limit
            && outcome.termination != Termination::TimedOut
        {
            return Ok(Some(Mismatch {
                expected: answer_within(limit),
                seen: format!("one after {} ms", outcome.elapsed.as_millis()),
            }));
        }
        for (name, wanted) in &self.attributes {
            let what = format!("the attribute {name}");
            let mismatch = compare_value(&what, &session.expand(wanted), session.attribute(name)?);
            if mismatch.is_some() {
                return Ok(mismatch);
            }
        }
        match &self.score {
            Some(wanted) => Ok(compare_value(
                "the promotion score",
                wanted,
                session.score()?,
            )),
            None => Ok(None),
        }
    }
}

fn compare_value(what: &str, wanted: &str, seen: Option<String>) -> Option<Mismatch> {
    let seen = seen.unwrap_or_default();
    (wanted != seen).then(|| Mismatch {
        expected: format!("{} as {what}", quote_or_none(wanted)),
        seen: quote_or_none(&seen),
    })
}
