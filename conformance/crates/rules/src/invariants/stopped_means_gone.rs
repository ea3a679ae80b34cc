use crate::life_cycle::{
    probe_when_running, start_launches_one_copy, start_when_stopped, stop_leaves_nothing,
    stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "stopped-means-gone",
    level: Level::Must,
    summary: "after stop's 0 or monitor's 7, the host no longer holds the resource",
    source: "OCF 1.1, Resource Agent Actions: stop; Exit Status Codes",
    explanation: "Pacemaker then starts the resource elsewhere. An agent that cannot find out, or \
                  cannot remove it, must say so with an error. Look for the resource as the \
                  system spells it, and check what each command returns. A state file or an \
                  attribute that a fault leaves behind is advice.",
    builds_on: &[
        &start_when_stopped::RULE,
        &probe_when_running::RULE,
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
        &start_launches_one_copy::RULE,
    ],
    check: Check::Invariant(check),
};

fn check(context: &RuleContext, footprint: &Footprint, recording: &Recording) -> RuleResult {
    let latest_first = (0..recording.calls.len()).rev();
    combine(latest_first.map(|index| judge_call(context, footprint, recording, index)))
}

fn judge_call(
    context: &RuleContext,
    footprint: &Footprint,
    recording: &Recording,
    index: usize,
) -> RuleResult {
    let observed = &recording.calls[index];
    let call = &observed.call;
    let is_local_fault = recording.experiment.impact.is_local_fault();
    // After a recurring monitor's 7, as after its error, Pacemaker sends a stop.
    let reports_stopped = observed.reported_state() == Some(State::Stopped)
        && (call.action == Action::Probe || !is_local_fault);
    let earlier_host = match recording.start_before(index) {
        Some(start) if reports_stopped => &start.host,
        _ if observed.is_successful(Op::Stop) && index > 0 => &recording.call_before(index).host,
        _ => return Ok(()),
    };

    let mut still_there = observed.host.clone();
    still_there
        .processes
        .retain(|process| earlier_host.processes.contains(process));
    still_there
        .added
        .retain(|object| earlier_host.added.contains(object));
    let left = footprint.parts_in(context, &still_there)?;
    if left.is_empty() {
        return Ok(());
    }
    let whole = footprint.parts_in(context, earlier_host)?;
    let is_all_left =
        whole.objects == left.objects && whole.processes.first() == left.processes.first();
    if !is_all_left && (reports_stopped || left.are_only_markers()) {
        return Ok(());
    }

    let expected = if reports_stopped {
        "anything but 7 (not running)"
    } else {
        "nothing is left, or an error"
    };
    let message = format!(
        "{} gave {}, but the host still held {left}",
        call.action,
        call.result()
    );
    // What an undisturbed stop leaves while it removes the rest may be meant to stay.
    let mut failure = recording
        .wrong_result(observed, expected)
        .with_message(message)
        .with_cause(MISREPORTED_STATE)
        .lowered_if(!is_all_left, Level::Should)
        .lowered_if(left.are_only_markers() && is_local_fault, Level::Advice);
    failure.seen = left.to_string();
    Err(failure.into())
}
