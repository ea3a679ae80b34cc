//! Storing and reading values in a case, with the user's `--write` and `--read` commands.

use ocfkit_settings::DataCommands;

use crate::prelude::*;

const STORED: u32 = 1001;
const OFFERED: u32 = 1002;

pub fn need_commands(context: &RuleContext) -> RuleResult {
    if context.agent.settings.data_commands().is_none() {
        return NotPassed::inapplicable(DataCommands::NOT_GIVEN);
    }
    if !context.first_life_cycle.serves {
        return NotPassed::blocked(&Action::Start, "start does not leave the resource serving");
    }
    Ok(())
}

/// The state in which the resource takes writes.
pub fn writable_state(context: &RuleContext) -> State {
    if context.first_life_cycle.mode == CloneMode::Promotable {
        State::Promoted
    } else {
        State::Running
    }
}

fn can_be_read(case: &mut Case, value: u32) -> RuleResult<bool> {
    let is_there = case.wait_until(|session| {
        let values = session.read_values()?;
        Ok(values.is_ok_and(|values| values.contains(&value)))
    })?;
    Ok(is_there)
}

/// Writes a value that the rule relies on, and makes sure that it can be read.
pub fn store(case: &mut Case) -> RuleResult<u32> {
    if let Err(refusal) = case.write_value(STORED)? {
        let reason = format!("on a {} resource, {refusal}", case.instance.state);
        return Err(NotPassed::bad_settings(reason));
    }
    if !can_be_read(case, STORED)? {
        let reason = match case.read_values()? {
            Err(refusal) => refusal,
            Ok(_) => format!(
                "the --read command does not print the value {STORED}, which --write has stored"
            ),
        };
        return Err(NotPassed::bad_settings(reason));
    }
    case.record_unrepeatable(format!("the value {STORED} is written"));
    Ok(STORED)
}

pub fn takes_write(case: &mut Case) -> RuleResult<bool> {
    if case.write_value(OFFERED)?.is_err() {
        return Ok(false);
    }
    if case.read_values()?.is_ok() && !can_be_read(case, OFFERED)? {
        let reason = DataCommands::explain_write_stores_nothing("an unpromoted instance");
        return Err(NotPassed::bad_settings(reason));
    }
    case.record_unrepeatable(format!("the value {OFFERED} is written"));
    Ok(true)
}

pub fn expect_value(case: &mut Case, value: u32, after: &str) -> RuleResult {
    if can_be_read(case, value)? {
        return Ok(());
    }
    let message = format!("an acknowledged write was gone after {after}");
    let expected = format!("the --read command prints {value}");
    let seen = case.read_values()?.err().unwrap_or("it does not".into());
    let failure = case
        .failure(message, expected, seen)
        .with_consequence("Pacemaker sees a healthy resource, and any replicas copy the loss");
    Err(failure.into())
}
