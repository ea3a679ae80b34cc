use std::time::Duration;

use crate::conduct::{timeout_headroom, within_timeout};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "no-idle-wait",
    level: Level::Should,
    summary: "no action sleeps while there is nothing to wait for",
    source: "Good practice",
    explanation: "The sleeps of a group's members add up in every failover. Look first, and sleep \
                  only briefly and only if need be. This reports a sleep of a second during and \
                  after which nothing else happens on the host. If there was a process to wait \
                  for, it takes two seconds, and is advice. A delay that a parameter asks for \
                  does not count. Nor do the pauses of a command that sends several packets, or is \
                  run again to send another, as in announcing an address.",
    builds_on: &[&timeout_headroom::RULE, &within_timeout::RULE],
    check: Check::Invariant(check),
};

/// Somewhat less than one second and two, since a sleep until a deadline asks for a little less.
const LIMIT: Duration = Duration::from_millis(700);
const LIMIT_WITH_A_PROCESS: Duration = Duration::from_millis(1500);

fn check(context: &RuleContext, footprint: &Footprint, recording: &Recording) -> RuleResult {
    let indices = 0..recording.calls.len();
    combine(indices.map(|index| judge_call(context, footprint, recording, index)))
}

fn judge_call(
    context: &RuleContext,
    footprint: &Footprint,
    recording: &Recording,
    index: usize,
) -> RuleResult {
    let observed = &recording.calls[index];
    let call = &observed.call;
    let slept = call.execution.idle;
    // What publishes attributes may be measuring over an interval.
    let publishes_attributes = footprint
        .running
        .added
        .iter()
        .any(|object| object.kind == ObjectKind::Attribute);
    let may_be_measuring = publishes_attributes && !observed.is(Op::Stop);
    if slept.longest.max(slept.total) < LIMIT || may_be_measuring || !call.satisfies_pacemaker() {
        return Ok(());
    }

    let is_coming_up = has_service(context, &observed.host)?
        || observed.host.added.iter().any(takes_time_to_come_up);
    let has_process = is_coming_up || has_service(context, &recording.call_before(index).host)?;
    // Many short sleeps are a poll, which is in order while something comes up.
    let idle = if is_coming_up || slept.total < LIMIT_WITH_A_PROCESS {
        slept.longest
    } else {
        slept.longest.max(slept.total)
    };
    let limit = if has_process {
        LIMIT_WITH_A_PROCESS
    } else {
        LIMIT
    };
    if idle < limit || is_asked_for(context.agent, idle) {
        return Ok(());
    }

    let is_excusable =
        has_process || !recording.experiment.is_undisturbed() || call.action.is_monitor();
    let mut failure = recording
        .wrong_result(observed, "it returns once its work is done")
        .with_message(format!(
            "{} slept with nothing left to wait for",
            call.action
        ))
        .with_consequence("the cluster waits too")
        .lowered_if(is_excusable, Level::Advice);
    failure.seen = format!("about {:.0}s of sleep", idle.as_secs_f64());
    failure.cell = None;
    Err(failure.into())
}

fn has_service(context: &RuleContext, host: &HostState) -> RuleResult<bool> {
    Ok(!context
        .processes_of_lasting_programs(&host.processes)?
        .is_empty())
}

/// A new link waits for its carrier, and an IPv6 address until it is known to be unique.
fn takes_time_to_come_up(object: &HostObject) -> bool {
    let is_ipv6_address = object
        .as_address()
        .is_some_and(|address| address.ip.is_ipv6());
    object.kind == ObjectKind::Link || is_ipv6_address
}

/// Whether a parameter gives about this much time.
fn is_asked_for(agent: AgentInfo, idle: Duration) -> bool {
    let mut given_times = agent
        .parameters
        .values()
        .filter_map(|value| duration::parse(value));
    given_times.any(|time| time >= idle && time < idle + LIMIT)
}
