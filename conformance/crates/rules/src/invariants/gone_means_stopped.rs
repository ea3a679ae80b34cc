use crate::faults::{junk_pid_file, stop_after_crash};
use crate::life_cycle::{probe_when_stopped, stop_when_running, stop_when_stopped};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "gone-means-stopped",
    level: Level::Must,
    summary: "where the host holds nothing of the resource, a probe gives 7 and stop gives 0",
    source: "OCF 1.1, Resource Agent Actions: monitor and stop; Pacemaker's scheduler",
    explanation: "Pacemaker probes before the links, mounts and services that a resource needs \
                  are there, and stops it after they have failed. A probe's 5 or 2 bans the \
                  resource from the node, so it passes only for a fault that will last. An error \
                  from both the probe and the stop that follows fences the node whenever the \
                  cluster starts, and is reported as must. Where that is not certain, it is should.",
    builds_on: &[
        &probe_when_stopped::RULE,
        &stop_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_after_crash::RULE,
        &junk_pid_file::RULE,
    ],
    check: Check::Invariant(check),
};

fn check(context: &RuleContext, footprint: &Footprint, recording: &Recording) -> RuleResult {
    let impact = recording.experiment.impact;
    if !matches!(
        impact,
        Impact::UnfitNode | Impact::DependencyNotStarted | Impact::MayRefuse
    ) {
        return Ok(());
    }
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
    let before = recording.call_before(index);
    if !is_needless_error(observed, recording.experiment.impact)
        || !footprint.is_absent(context, &observed.host)?
        || !footprint.is_absent(context, &before.host)?
    {
        return Ok(());
    }
    let call = observed.answered()?;
    let is_probe = call.action == Action::Probe;
    let expected = if is_probe {
        Code::NOT_RUNNING
    } else {
        Code::SUCCESS
    };
    // Such a probe bans the resource everywhere, and Pacemaker follows a failed probe with a stop.
    let is_sure_to_harm = if is_probe {
        call.gave(Code::CONFIGURED)
    } else {
        before.call.action == Action::Probe && !is_accepted_probe(before)
    };
    let message = format!(
        "{} gave {}, though the host held nothing of the resource",
        call.action,
        call.result()
    );
    let failure = recording
        .wrong_result(observed, expected)
        .with_message(message)
        .with_cause(format!("{} gave {}", call.action, call.result()))
        .lowered_if(!is_sure_to_harm, Level::Should);
    Err(failure.into())
}

/// Whether Pacemaker takes the probe's result without a failure.
fn is_accepted_probe(probe: &ObservedCall) -> bool {
    probe.reported_state().is_some() || probe.call.code().is_some_and(Code::masks_probe)
}

/// Whether the result is wrong for a resource of which nothing is there.
fn is_needless_error(observed: &ObservedCall, impact: Impact) -> bool {
    if observed.is(Op::Stop) {
        // Another value may well ask for a long wait.
        let may_be_waiting = impact == Impact::MayRefuse && observed.abandoned.is_some();
        return !observed.call.succeeded() && !may_be_waiting;
    }
    if observed.call.action != Action::Probe {
        return false;
    }
    match impact {
        // A configuration that the agent refuses is wrong everywhere, and a probe may say so.
        Impact::MayRefuse => false,
        // "Not installed" would ban the resource before its dependency has had a chance to start.
        Impact::DependencyNotStarted => observed.reported_state().is_none(),
        _ => !is_accepted_probe(observed),
    }
}
