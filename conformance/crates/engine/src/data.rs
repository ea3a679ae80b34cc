//! Storing and reading values in a case, with the user's commands.

use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::State;
use ocfkit_settings::DataCommands;

use crate::case::Case;
use crate::failure::{NotPassed, RuleResult};
use crate::lab::RuleContext;

const STORED: u32 = 1001;
const OFFERED: u32 = 1002;

fn unusable<T>(reason: String) -> RuleResult<T> {
    Err(NotPassed::Unjudged(UnjudgedCause::Settings.because(reason)))
}

impl RuleContext<'_> {
    pub fn need_data(&self) -> RuleResult {
        if self.has_data_commands() {
            Ok(())
        } else {
            NotPassed::inapplicable(DataCommands::ABSENT)
        }
    }

    /// The state in which the resource takes writes.
    pub fn writable_state(&self) -> RuleResult<State> {
        match self.need_roles() {
            Err(NotPassed::Inapplicable(_)) => Ok(State::Running),
            roles => roles.map(|()| State::Promoted),
        }
    }
}

impl Case<'_> {
    fn shows(&mut self, value: u32) -> RuleResult<bool> {
        Ok(self.eventually(|session| {
            Ok(session.read()?.is_ok_and(|values| values.contains(&value)))
        })?)
    }

    /// Writes a value that the rule relies on, and makes sure that it can be read.
    pub fn store(&mut self) -> RuleResult<u32> {
        if let Err(refusal) = self.write(STORED)? {
            return unusable(format!("on a {} resource, {refusal}", self.instance.state));
        } else if !self.shows(STORED)? {
            let unseen = format!(
                "the --read command does not print the value {STORED}, which --write has stored"
            );
            return unusable(self.read()?.err().unwrap_or(unseen));
        }
        self.disturb(format!("the value {STORED} is written"));
        Ok(STORED)
    }

    pub fn takes_write(&mut self) -> RuleResult<bool> {
        if self.write(OFFERED)?.is_err() {
            return Ok(false);
        } else if self.read()?.is_ok() && !self.shows(OFFERED)? {
            return unusable(DataCommands::hollow_write("an unpromoted instance"));
        }
        self.disturb(format!("the value {OFFERED} is written"));
        Ok(true)
    }

    pub fn require_value(&mut self, value: u32, after: &str) -> RuleResult {
        if self.shows(value)? {
            return Ok(());
        }
        let seen = self.read()?.err().unwrap_or("it does not".into());
        let message = format!("an acknowledged write was gone after {after}");
        let failure = self.failure(message, format!("the --read command prints {value}"), seen);
        Err(failure
            .causing("Pacemaker sees a healthy resource, and any replicas copy the loss")
            .into())
    }
}
