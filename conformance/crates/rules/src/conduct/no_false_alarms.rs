use std::sync::LazyLock;

use ocfkit_source::text::{compile_regex, printable, shorten};
use regex_lite::Regex;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "no-false-alarms",
    level: Level::Advice,
    summary: "an action logs no error while all is well",
    source: "Good practice",
    explanation: "Pacemaker probes each resource on each node, and mostly finds it stopped. An \
                  error in the log then sends the operator after a fault that is not there, as \
                  does one from a start or a stop that works. `ocf_is_probe` tells a probe from a \
                  recurring monitor, and `ocf_run -info` logs a failure that is expected.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

/// The shell library and the Python library put the level before the message.
static LOGGED_ERROR: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"\b(?:ERROR|CRIT|CRITICAL): +(\S.*)$"));

const MAX_LENGTH: usize = 200;

fn check(context: &RuleContext) -> RuleResult {
    context.judge_earlier_calls(|transcript, call| {
        if !is_all_well(call) {
            return None;
        }
        let error = call.exit_reason().or_else(|| logged_error(call))?;
        let error = printable(&shorten(&error, MAX_LENGTH));
        let message = format!(
            "{} on a {} resource gave {}, and logged an error: {error}",
            call.label,
            call.state,
            call.result()
        );
        let failure = Failure::new(transcript, message, "no error in the log", error)
            .with_consequence("the operator looks for a fault that is not there");
        Some(failure.shown_by_run())
    })
}

/// Whether a sound cluster makes this call, and gets the answer that it expects.
fn is_all_well(call: &Call) -> bool {
    let is_due = match call.action {
        Action::Probe | Action::ValidateAll => true,
        Action::Start => call.state == State::Stopped,
        Action::Monitor | Action::Stop => call.state != State::Stopped,
        Action::Promote => call.state == State::Running,
        Action::Demote => call.state == State::Promoted,
        _ => false,
    };
    is_due && call.is_ordinary && !call.state.is_failed() && call.satisfies_pacemaker()
}

fn logged_error(call: &Call) -> Option<String> {
    let mut lines = call.log.lines().chain(call.execution.stderr.lines());
    lines.find_map(|line| Some(LOGGED_ERROR.captures(line)?[1].to_owned()))
}
