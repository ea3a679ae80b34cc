//! What a step demands of a call or a command.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use ocfkit_driver::{Call, Session};
use ocfkit_ocf::{Action, Code, State, duration};
use ocfkit_sandbox::{ExecResult, Termination};
use ocfkit_source::text::{matches, shorten};

#[derive(Clone, Default)]
pub enum Wanted {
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
    pub result: Wanted,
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
pub type Miss = Option<[String; 2]>;

fn or_none(value: &str) -> String {
    if value.is_empty() {
        "none".into()
    } else {
        format!("{:?}", shorten(value, 300))
    }
}

impl Expectation {
    /// The texts that it looks for.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let parts = [&self.reason, &self.output, &self.asks]
            .into_iter()
            .flatten();
        parts.chain(self.attributes.values()).map(String::as_str)
    }

    pub(super) fn demands_something(&self) -> bool {
        let wants_text = [&self.reason, &self.output, &self.asks]
            .into_iter()
            .flatten()
            .any(|text| !text.is_empty());
        let wants_attribute = !self.attributes.is_empty() || self.score.is_some();
        !matches!(self.result, Wanted::Any)
            || wants_text
            || wants_attribute
            || self.within.is_some()
    }

    pub(super) fn miss_of_call(&self, call: &Call, session: &mut Session) -> Result<Miss> {
        let usual = match call.action {
            Action::Monitor if call.believed != State::Stopped => call.believed.code().to_string(),
            Action::Monitor | Action::Probe => "a healthy state".into(),
            _ => Code::SUCCESS.to_string(),
        };
        let result = self.miss_of_result(&call.outcome, (call.is_good(), usual), |code| {
            Code(code).to_string()
        });
        let said = call.exit_reason().unwrap_or_default();
        let reason = self
            .reason
            .as_ref()
            .map(|it| session.expand(it))
            .filter(|wanted| !said.contains(wanted));
        // Pacemaker cuts a long reason, perhaps in the middle of a secret.
        let shown = || {
            call.step(&session.secrets())
                .exit_reason
                .unwrap_or_default()
        };
        let reason =
            reason.map(|wanted| [format!("an exit reason with {wanted:?}"), or_none(&shown())]);
        let is_misspelt = matches!(self.result, Wanted::Failure) && call.gave(Code::UNIMPLEMENTED);
        let result = result.or(is_misspelt.then(|| "a failure of an action that it knows".into()));
        let asks = self.asks.as_ref().map(|it| session.expand(it));
        let unasked = asks.filter(|it| {
            !call
                .mock_uses
                .iter()
                .any(|made| matches(&format!("*{it}*"), &made.asked))
        });
        let asked =
            || or_none(&Vec::from_iter(call.mock_uses.iter().map(|it| &*it.asked)).join("; "));
        let unasked = unasked.map(|wanted| [format!("a mock is asked {wanted:?}"), asked()]);
        match result
            .map(|wanted| [wanted, call.result()])
            .or(reason)
            .or(unasked)
        {
            None => self.miss_of_rest(&call.outcome, &call.output(), session),
            miss => Ok(miss),
        }
    }

    pub(super) fn miss_of_command(
        &self,
        outcome: &ExecResult,
        session: &mut Session,
    ) -> Result<Miss> {
        let name = |code| format!("exit code {code}");
        let output = format!("{}{}", outcome.printed(), outcome.stderr);
        let is_misspelt = matches!(
            (&self.result, &outcome.ending),
            (Wanted::Failure, Termination::Exited(126 | 127))
        );
        let result = self.miss_of_result(
            outcome,
            (outcome.ending == Termination::Exited(0), name(0)),
            name,
        );
        let Some(wanted) =
            result.or(is_misspelt.then(|| "a failure of a command that exists".into()))
        else {
            return self.miss_of_rest(outcome, &output, session);
        };
        let said = Some(output.trim())
            .filter(|it| !it.is_empty())
            .map(|it| format!(", saying {}", or_none(it)));
        let seen = if let Termination::Exited(code) = outcome.ending {
            name(code)
        } else {
            "no answer".into()
        };
        Ok(Some([wanted, seen + &said.unwrap_or_default()]))
    }

    fn miss_of_result(
        &self,
        outcome: &ExecResult,
        usual: (bool, String),
        name: impl Fn(i32) -> String,
    ) -> Option<String> {
        let (is_met, wanted) = match &self.result {
            Wanted::Timeout => (
                outcome.ending == Termination::TimedOut,
                "no answer in time".into(),
            ),
            _ if let Some(limit) = self
                .within
                .filter(|_| outcome.ending == Termination::TimedOut) =>
            {
                (false, format!("an answer within {}", duration::show(limit)))
            }
            Wanted::Usual => usual,
            Wanted::Any => return None,
            Wanted::Failure => (
                !usual.0 && matches!(outcome.ending, Termination::Exited(_)),
                "a failure".into(),
            ),
            Wanted::Codes(codes) => (
                codes
                    .iter()
                    .any(|code| outcome.ending == Termination::Exited(*code)),
                Vec::from_iter(codes.iter().copied().map(name)).join(" or "),
            ),
        };
        (!is_met).then_some(wanted)
    }

    fn miss_of_rest(
        &self,
        outcome: &ExecResult,
        output: &str,
        session: &mut Session,
    ) -> Result<Miss> {
        if let Some(wanted) = self
            .output
            .as_ref()
            .map(|it| session.expand(it))
            .filter(|it| !output.contains(it))
        {
            return Ok(Some([
                format!("output with {wanted:?}"),
                or_none(output.trim()),
            ]));
        } else if let Some(limit) = self
            .within
            .filter(|it| outcome.elapsed > *it && outcome.ending != Termination::TimedOut)
        {
            let took = format!("one after {} ms", outcome.elapsed.as_millis());
            return Ok(Some([
                format!("an answer within {}", duration::show(limit)),
                took,
            ]));
        }
        let mut values = Vec::new();
        for (name, wanted) in &self.attributes {
            values.push((
                format!("the attribute {name}"),
                session.expand(wanted),
                session.attribute(name)?,
            ));
        }
        if let Some(wanted) = &self.score {
            values.push((
                "the promotion score".into(),
                wanted.clone(),
                session.score()?,
            ));
        }
        let wrong = values
            .into_iter()
            .find(|(_, wanted, seen)| wanted != seen.as_deref().unwrap_or_default());
        Ok(wrong.map(|(what, wanted, seen)| {
            [
                format!("{} as {what}", or_none(&wanted)),
                or_none(&seen.unwrap_or_default()),
            ]
        }))
    }
}
