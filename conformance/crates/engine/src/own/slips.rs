//! Mistakes in a test that would keep it from ever failing.

use std::sync::LazyLock;

use ocfkit_driver::{Call, Fixture, Step};
use ocfkit_ocf::{Action, Code};
use ocfkit_sandbox::scratch::{DIR, disk};
use ocfkit_source::text::{misspelt, suggestion};
use regex_lite::Regex;

use super::{Expectation, Test, TestAction, TestStep, Wanted};
use crate::matrix::INVENTED;

/// What is wrong with a step, as far as that shows before it is taken.
pub fn in_step(step: &TestStep, rig: &Fixture) -> Option<String> {
    let texts: Vec<&str> = match &step.deed {
        TestAction::Call(_, expected) => expected.texts().collect(),
        TestAction::Run(command, expected) => expected.texts().chain([command.as_str()]).collect(),
        TestAction::Change(moves) => moves.iter().filter_map(value_of).collect(),
        TestAction::Mock(mock) => mock.texts(),
        TestAction::Disturb(_) | TestAction::Rule { .. } => Vec::new(),
    };
    texts
        .into_iter()
        .find_map(|text| unknown_placeholder(text, rig))
}

fn value_of(made: &Step) -> Option<&str> {
    if let Step::Set(_, value) = made {
        Some(value)
    } else {
        None
    }
}

/// Shells, awk and templates use braces too, so a word in them counts only if it looks meant for ocfkit.
fn unknown_placeholder(text: &str, rig: &Fixture) -> Option<String> {
    static IN_BRACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([$%{]?)(\{\w+\})(/?)").expect("the pattern is a constant"));
    let disks = rig.settings.equipment.disks.len();
    let known: Vec<String> = (1..=disks).map(disk).chain([DIR.into()]).collect();
    for found in IN_BRACES.captures_iter(text) {
        let (_, [before, placeholder, after]) = found.extract();
        let word = placeholder.trim_matches(['{', '}']);
        let is_near = misspelt(placeholder, &[DIR, &disk(1)]).is_some() || placeholder == disk(1);
        let is_meant = is_near || after == "/" || rig.metadata.parameter(word).is_some();
        let is_count = word.chars().all(|c| c.is_ascii_digit());
        if is_meant
            && before.is_empty()
            && !is_count
            && !known.iter().any(|name| name == placeholder)
        {
            return Some(format!(
                "there is no placeholder {placeholder}; this subject has {}",
                known.join(", ")
            ));
        }
    }
    None
}

/// A call of an action that nobody knows, unless the test is about just that.
pub fn in_call(call: &Call, expected: &Expectation, rig: &Fixture) -> Option<String> {
    let advertised = rig.metadata.actions.iter().map(|action| action.name.name());
    let known: Vec<&str> = advertised
        .chain(Action::STANDARD.map(|(name, _)| name))
        .collect();
    let name = call.action.name();
    // A saved test repeats the checker's own call of an unknown action.
    let is_meant =
        name == INVENTED || matches!(&expected.result, Wanted::Codes(codes) if !codes.contains(&0));
    let is_unknown = call.gave(Code::UNIMPLEMENTED) || misspelt(name, &known).is_some();
    let is_slip = matches!(call.action, Action::Other(_))
        && !known.contains(&name)
        && is_unknown
        && !is_meant;
    is_slip.then(|| {
        format!(
            "the agent has no action {name:?}{}",
            suggestion(name, known)
        )
    })
}

pub fn can_fail(test: &Test) -> bool {
    test.steps.iter().any(|step| match &step.deed {
        TestAction::Call(_, expected) | TestAction::Run(_, expected) => {
            expected.demands_something()
        }
        TestAction::Rule { .. } => true,
        TestAction::Change(_) | TestAction::Mock(_) | TestAction::Disturb(_) => false,
    })
}
