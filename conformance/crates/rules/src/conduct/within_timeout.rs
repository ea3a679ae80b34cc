use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "within-timeout",
    level: Level::Must,
    summary: "no action outlasts the timeout that the agent advertises",
    source: "OCF 1.1, Resource Agent Meta-Data; Pacemaker's executor",
    explanation: "pcs configures the advertised timeouts, and Pacemaker kills an action that \
                  outlasts its own. A late stop fences the node. Calls that meet an injected \
                  fault are judged by other rules. If this host is slower than the agent's usual \
                  one, use --timeout.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let found = context.judge_earlier_calls(|transcript, call| {
        is_late(call).then(|| Failure::wrong_result(transcript, call, "an answer in time"))
    });
    let mut results = vec![Ok(())];
    for failure in failures_in(found) {
        results.push(confirm(context, failure));
    }
    combine(results)
}

fn is_late(call: &Call) -> bool {
    call.timed_out() && call.is_ordinary && !call.state.is_failed()
}

/// The first life cycle has confirmed its own timeouts. Any other that a busy host could explain
/// must come again, now that the host is quiet.
fn confirm(context: &RuleContext, failure: Failure) -> RuleResult {
    let is_same =
        |call: &Call| is_late(call) && failure.blamed_action.as_ref() == Some(&call.action);
    let is_beyond_doubt = failure
        .transcript
        .calls()
        .any(|(_, call)| is_same(call) && call.waited_long());
    // The engine itself makes a call that took shortcuts again.
    let is_confirmed_later = failure.transcript.took_shortcuts();
    if is_beyond_doubt || is_confirmed_later || context.first_life_cycle.calls().any(is_same) {
        return Err(failure.into());
    }
    let experiment = Experiment::from_transcript(&failure.transcript);
    let mut case = context.case(State::Stopped)?;
    case.take_steps(&experiment.steps)?;
    if case.transcript.calls().any(|(_, call)| is_late(call)) {
        return Err(failure.into());
    }
    Ok(())
}
