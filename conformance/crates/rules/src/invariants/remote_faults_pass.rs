use std::collections::HashSet;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "remote-faults-pass",
    level: Level::Should,
    summary: "one failed request to a service elsewhere does not fail the resource",
    source: "Good practice",
    explanation: "A cloud's services answer 503 now and then. An action that gives up at the \
                  first such answer has a healthy resource restarted, or its node fenced. Ask \
                  again. If it still fails, give 1: 2, 4 and 5 ban the resource from the node \
                  until someone cleans up. For start, which Pacemaker tries elsewhere, giving up \
                  at once is advice.",
    builds_on: &[],
    check: Check::Invariant(check),
};

fn check(_: &RuleContext, _: &Footprint, recording: &Recording) -> RuleResult {
    if !recording.experiment.is_remote_fault {
        return Ok(());
    }
    let Some(observed) = recording
        .calls
        .iter()
        .find(|observed| observed.follows_fault)
    else {
        return Ok(());
    };
    let call = &observed.call;
    if call.code().is_none() || call.satisfies_pacemaker() {
        return Ok(());
    }
    let is_hard_error = matches!(
        call.code(),
        Some(Code::ARGS | Code::PERMISSION | Code::INSTALLED)
    );
    if is_hard_error && !observed.is(Op::Stop) {
        return Err(recording.wrong_result(observed, Code::GENERIC).into());
    }
    let mut requests = HashSet::new();
    let has_asked_again = call
        .mock_calls
        .iter()
        .any(|request| !requests.insert(&request.request));
    if has_asked_again {
        return Ok(());
    }
    let message = format!(
        "{} gave {} without asking again",
        call.action,
        call.result()
    );
    let failure = recording
        .wrong_result(observed, "a second request")
        .with_message(message);
    Err(failure
        .lowered_if(observed.is(Op::Start), Level::Advice)
        .into())
}
