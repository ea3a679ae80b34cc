use crate::life_cycle::{
    demote_when_promoted, probe_when_stopped, promote_when_running, start_when_stopped,
    stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "harmless-changes",
    level: Level::Should,
    summary: "what changes nothing that matters does not change the results",
    source: "Good practice",
    explanation: "Another spelling of a path or an address, a greeting at login, a warning from a \
                  command, a neighbour and a user of the resource are all normal on a real node. \
                  A spelling that start refuses with 6 or 2 is advice. So is a value that start \
                  accepts and a later action does not.",
    builds_on: &[
        &probe_when_stopped::RULE,
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::Invariant(check),
};

fn check(_: &RuleContext, _: &Footprint, recording: &Recording) -> RuleResult {
    let experiment = &recording.experiment;
    let is_harmless = experiment.impact == Impact::Harmless;
    let mut state = State::Stopped;
    for observed in calls_that_must_work(recording) {
        // Another value may well ask for a long wait.
        if !is_harmless && observed.abandoned.is_some() {
            break;
        }
        let call = observed.answered()?;
        let expected = match call.action.op() {
            Some(op) if call.succeeded() => {
                state = op.state_after();
                continue;
            }
            Some(_) => Code::SUCCESS,
            None if observed.reported_state() == Some(state) => continue,
            None => state.code(),
        };
        let refuses_value = experiment.sets_a_value()
            && call.state == State::Stopped
            && matches!(call.code(), Some(Code::CONFIGURED | Code::ARGS));
        let failure = recording
            .wrong_result(observed, expected)
            .with_cause(MISREPORTED_STATE)
            .lowered_if(refuses_value || !is_harmless, Level::Advice);
        return Err(failure.into());
    }
    Ok(())
}

/// All of a harmless change. Of a configuration that may be refused, those from a start that
/// succeeded.
fn calls_that_must_work(recording: &Recording) -> &[ObservedCall] {
    let calls = &recording.calls;
    match recording.experiment.impact {
        Impact::Harmless => calls,
        Impact::MayRefuse => match calls.iter().position(|observed| observed.is(Op::Start)) {
            Some(start) if calls[start].call.succeeded() => &calls[start..],
            _ => &[],
        },
        _ => &[],
    }
}
