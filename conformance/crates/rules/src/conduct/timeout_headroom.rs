use crate::conduct::within_timeout;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "timeout-headroom",
    level: Level::Advice,
    summary: "no action comes close to its advertised timeout",
    source: "Good practice",
    explanation: "A cluster node under load is slower than a test. This reports an action that \
                  took more than four fifths of its time with nothing else running, each time \
                  that it was tried.",
    builds_on: &[&within_timeout::RULE],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let transcript = &context.first_life_cycle.transcript;
    let slow = transcript
        .calls()
        .find(|(_, call)| call.code().is_some() && call.was_slow());
    let Some((index, call)) = slow else {
        return Ok(());
    };
    let message = format!(
        "{} used most of its {}",
        call.label,
        duration::format(call.timeout)
    );
    let seen = format!("{:.1}s", call.execution.elapsed.as_secs_f64());
    let failure = Failure::new(transcript, message, "at most four fifths", seen);
    Err(failure.blaming(call).ending_at(index).into())
}
