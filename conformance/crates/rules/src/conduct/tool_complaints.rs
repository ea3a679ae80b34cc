use std::sync::LazyLock;

use ocfkit_driver::sabotage::is_basic_utility;
use ocfkit_engine::ANY_VARIATION;
use ocfkit_source::text::{compile_regex, printable, shorten};
use regex_lite::Regex;

use crate::prelude::*;
use crate::support::configurations::has_sound_configuration;

pub static RULE: Rule = Rule {
    name: "tool-complaints",
    level: Level::Should,
    summary: "no program that the agent calls complains of how it is called",
    source: "Good practice",
    explanation: "A program that prints its usage, or refuses an option, has not done its work. \
                  Nor has a `chown` or a `mkdir` that fails in a start which gives 0. This reads \
                  what reaches the agent's output or its log, in configurations that the agent \
                  offers. An option that is only deprecated is advice, as is any other complaint \
                  in a call that succeeds, since Pacemaker logs each.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

/// The library's log puts a time, a name and a level before what a program has said.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r"^(?:.*?(?:ERROR|WARNING|INFO): )?(?:/[\w./-]+/)?([a-z][\w.+-]*): (.+)$")
});
static USAGE: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(
        r#"(?i)(invalid|illegal|unknown|unrecognized) (option|argument|flag)|option \S+ is unknown|requires an argument|(missing|extra) (\w+ )?operand|is a garbage|Command line is not complete|^Try ['`"].*help"#,
    )
});
static DEPRECATION: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"(?i)\b(is|are|been) (deprecated|obsolescent|obsolete)\b"));

const CHANGE_FILES: [&str; 9] = [
    "chgrp", "chmod", "chown", "cp", "install", "ln", "mkdir", "mv", "touch",
];
const MAX_LENGTH: usize = 200;

struct Complaint {
    /// Its part of an id.
    kind: String,
    level: Level,
}

fn check(context: &RuleContext) -> RuleResult {
    context.note_attempt(ANY_VARIATION, AttemptResult::Passed);
    context.find_in_earlier_calls(|transcript, call| {
        // The agent answers an unknown action with its own usage.
        if matches!(call.action, Action::Other(_)) || call.state.is_failed() {
            return Vec::new();
        }
        let output = format!("{}\n{}", call.execution.stderr, call.log);
        let mut failures = Vec::new();
        for line in output.lines() {
            let Some(complaint) = read_complaint(call, line) else {
                continue;
            };
            if !call.is_ordinary && !has_sound_configuration(context.agent, transcript) {
                break;
            }
            let said = printable(&shorten(without_log_prefix(line), MAX_LENGTH));
            let message = format!(
                "{} gave {}, and a program that it called said: {said}",
                call.action,
                call.result()
            );
            let failure = Failure::new(transcript, message, "no complaint", said)
                .in_variation(complaint.kind);
            failures.push(
                failure
                    .with_consequence("what that call was to do may be left undone")
                    .lowered_to(complaint.level)
                    .shown_by_run(),
            );
        }
        failures
    })
}

fn without_log_prefix(line: &str) -> &str {
    let levels = ["ERROR: ", "WARNING: ", "INFO: "];
    levels
        .iter()
        .find_map(|level| line.split_once(level))
        .map_or(line, |(_, said)| said)
}

fn read_complaint(call: &Call, line: &str) -> Option<Complaint> {
    // That is the agent's own word, as about a parameter.
    if line.starts_with(ocfkit_ocf::EXIT_REASON_PREFIX)
        || call
            .exit_reason()
            .is_some_and(|reason| line.ends_with(&reason))
    {
        return None;
    }
    let program = COMPLAINT.captures(line).map(|found| found[1].to_owned());
    let complaint = |kind: &str, level| {
        let kind = format!(
            "{kind}:{}",
            program.as_deref().unwrap_or(call.action.name())
        );
        Some(Complaint { kind, level })
    };
    if USAGE.is_match(without_log_prefix(line)) {
        return complaint("usage", Level::Should);
    }
    let program = program.as_deref()?;
    if DEPRECATION.is_match(line) {
        return complaint("deprecated", Level::Advice);
    }
    // What `expr` says is an error of the script, and another rule's.
    if !call.satisfies_pacemaker() || !is_basic_utility(program) || program == "expr" {
        return None;
    }
    let is_ignored_failure = call.action == Action::Start
        && call.state == State::Stopped
        && CHANGE_FILES.contains(&program);
    complaint(
        "failure",
        if is_ignored_failure {
            Level::Should
        } else {
            Level::Advice
        },
    )
}
