//! Mistakes in a test that would keep it from ever failing.

use std::sync::LazyLock;

use ocfkit_driver::{Call, Fixture, Step};
use ocfkit_ocf::{Action, Code, is_reserved_parameter};
use ocfkit_sandbox::scratch::{DIR, disk_placeholder};
use ocfkit_source::text::{compile_regex, correct_typo, suggestion};
use regex_lite::Regex;

use super::expectation::{Expectation, WantedResult};
use super::model::{TestAction, TestStep};
use crate::outcome::{INVENTED_ACTION, NotPassed, RuleResult};

pub fn refuse_unknown_placeholders(step: &TestStep, fixture: &Fixture) -> RuleResult {
    let mut texts = Vec::new();
    match &step.action {
        TestAction::Call(_, expectation) => texts = expectation.texts(),
        TestAction::Run(command, expectation) => {
            texts = expectation.texts();
            texts.push(command);
        }
        TestAction::Change(changes) => {
            for change in changes {
                if let Step::Set { value, .. } = change {
                    texts.push(value);
                }
            }
        }
        TestAction::Mock(mock) => texts = mock.texts(),
        TestAction::Disturb(_) | TestAction::Rule { .. } => {}
    }
    for text in texts {
        refuse_unknown_placeholder_in(text, fixture)?;
    }
    Ok(())
}

/// Shells, awk and templates use braces too, so a word in them counts only if it looks meant for
/// ocfkit.
fn refuse_unknown_placeholder_in(text: &str, fixture: &Fixture) -> RuleResult {
    static IN_BRACES: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"([$%{]?)(\{\w+\})(/?)"));
    let disk_count = fixture.settings.equipment.disks.len();
    let mut known: Vec<String> = (1..=disk_count).map(disk_placeholder).collect();
    known.push(DIR.into());

    for found in IN_BRACES.captures_iter(text) {
        let (_, [before, placeholder, after]) = found.extract();
        let word = placeholder.trim_matches(['{', '}']);
        let is_repetition_count = word.chars().all(|c| c.is_ascii_digit());
        let is_known = known.iter().any(|name| name == placeholder);
        if !before.is_empty() || is_repetition_count || is_known {
            continue;
        }
        let is_near_miss = correct_typo(placeholder, &[DIR, &disk_placeholder(1)]).is_some()
            || placeholder == disk_placeholder(1);
        if is_near_miss || after == "/" || fixture.metadata.parameter(word).is_some() {
            let known = known.join(", ");
            return Err(NotPassed::bad_settings(format!(
                "there is no placeholder {placeholder}; this subject has {known}"
            )));
        }
    }
    Ok(())
}

pub fn refuse_unknown_parameter(change: &Step, fixture: &Fixture) -> RuleResult {
    let (Step::Set { name, .. } | Step::Unset(name)) = change else {
        return Ok(());
    };
    let metadata = &fixture.metadata;
    let has_no_metadata = metadata.actions.is_empty();
    if has_no_metadata || metadata.parameter(name).is_some() || is_reserved_parameter(name) {
        return Ok(());
    }
    let names = metadata
        .parameters
        .iter()
        .map(|parameter| parameter.name.as_str());
    let hint = suggestion(name, names);
    Err(NotPassed::bad_settings(format!(
        "the agent has no parameter {name:?}{hint}"
    )))
}

/// Refuses a call of an action that nobody knows, unless the test is about just that.
pub fn refuse_unknown_action(
    call: &Call,
    expectation: &Expectation,
    fixture: &Fixture,
) -> RuleResult {
    let name = call.action.name();
    let mut known: Vec<&str> = fixture
        .metadata
        .actions
        .iter()
        .map(|action| action.name.name())
        .collect();
    known.extend(Action::STANDARD.map(|(name, _)| name));
    if !matches!(call.action, Action::Other(_)) || known.contains(&name) {
        return Ok(());
    }
    let expects_refusal =
        matches!(&expectation.result, WantedResult::Codes(codes) if !codes.contains(&0));
    // A saved test repeats the checker's own call of an unknown action.
    if name == INVENTED_ACTION || expects_refusal {
        return Ok(());
    }
    if call.gave(Code::UNIMPLEMENTED) || correct_typo(name, &known).is_some() {
        let hint = suggestion(name, known);
        return Err(NotPassed::bad_settings(format!(
            "the agent has no action {name:?}{hint}"
        )));
    }
    Ok(())
}
