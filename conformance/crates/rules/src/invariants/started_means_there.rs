use ocfkit_engine::ResourceParts;

use crate::faults::monitor_sees_crash;
use crate::life_cycle::{
    demote_when_promoted, probe_when_stopped, promote_when_running, start_when_stopped,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "started-means-there",
    level: Level::Should,
    summary: "after start's 0 or monitor's 0, the host holds the resource",
    source: "OCF 1.1, Resource Agent Actions: start and monitor",
    explanation: "Pacemaker starts what depends on the resource, and recovers nothing that is \
                  called healthy. Check what each command returns, and that what is found is this \
                  resource and no other. A monitor that shows no sign that its link is down is \
                  advice, as are an attribute set from a measurement that failed, and a state file \
                  that a fault of the node keeps start from writing.",
    builds_on: &[
        &start_when_stopped::RULE,
        &probe_when_stopped::RULE,
        &monitor_sees_crash::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::Invariant(check),
};

fn check(context: &RuleContext, footprint: &Footprint, recording: &Recording) -> RuleResult {
    if matches!(
        recording.experiment.impact,
        Impact::MayRefuse | Impact::AnyResult
    ) {
        return Ok(());
    }
    for (index, observed) in recording.calls.iter().enumerate() {
        let call = &observed.call;
        // The agent has owned up that not all is well.
        if call.gave(Code::DEGRADED) || call.gave(Code::DEGRADED_PROMOTED) {
            continue;
        }
        let usual_host = match observed.reported_state() {
            Some(State::Running | State::Promoted) => &footprint.running,
            _ if observed.is_successful(Op::Start) => &footprint.started,
            _ => {
                expect_role_reached(recording, index)?;
                continue;
            }
        };
        let missing = missing_parts(context, footprint, usual_host, &observed.host)?;
        if !missing.is_empty() && !has_ended_during_monitor(recording, index) {
            // The next monitor finds it stopped, and Pacemaker recovers it.
            let is_only_bookkeeping = missing.are_only_markers()
                && observed.is(Op::Start)
                && recording.experiment.impact == Impact::UnfitNode;
            let message = format!(
                "{} gave {}, but the host lacked {missing}",
                call.action,
                call.result()
            );
            let failure = recording
                .wrong_result(observed, "an error")
                .with_message(message)
                .with_cause(MISREPORTED_STATE)
                .lowered_if(is_only_bookkeeping, Level::Advice);
            return Err(failure.into());
        }
        expect_dead_link_noticed(footprint, recording, observed)?;
        expect_no_guessed_attribute(context, footprint, recording, observed)?;
    }
    Ok(())
}

/// The service may have ended after monitor had looked, so only the next monitor has to know.
fn has_ended_during_monitor(recording: &Recording, index: usize) -> bool {
    let observed = &recording.calls[index];
    let was_running = recording
        .host_before(index)
        .is_some_and(|host| !host.processes.is_empty());
    observed.call.action.is_monitor() && was_running && observed.host.processes.is_empty()
}

fn has_kernel_state(host: &HostState) -> bool {
    host.added
        .iter()
        .any(|object| object.kind.is_kernel_state())
}

/// Things are counted by kind, since their names may be spelled otherwise.
fn missing_parts(
    context: &RuleContext,
    footprint: &Footprint,
    usual: &HostState,
    now: &HostState,
) -> RuleResult<ResourceParts> {
    let count = |host: &HostState, kind: ObjectKind| {
        let of_kind = host.added.iter().filter(|object| object.kind == kind);
        of_kind
            .filter(|object| kind != ObjectKind::File || footprint.marks_running(object))
            .count()
    };
    let has_too_few = |kind: ObjectKind| match kind {
        ObjectKind::Socket => false,
        ObjectKind::File | ObjectKind::Attribute => count(now, kind) == 0,
        _ => count(now, kind) < count(usual, kind),
    };
    let mut missing = usual.clone();
    missing
        .added
        .retain(|object| has_too_few(object.kind) && !now.added.contains(object));
    if !now.processes.is_empty() {
        missing.processes.clear();
    }
    let service_runs = !usual.processes.is_empty() && !now.processes.is_empty();
    if service_runs && !has_kernel_state(&missing) {
        return Ok(ResourceParts::default());
    }

    let mut parts = footprint.parts_in(context, &missing)?;
    // For a resource that only reports, the attribute is all that there is to it, even if stop
    // leaves it.
    let only_reports = usual.processes.is_empty() && !has_kernel_state(usual);
    if parts.is_empty() && only_reports {
        parts.objects = attributes(&missing).into_iter().cloned().collect();
    }
    Ok(parts)
}

/// The witness sees no role, so an undisturbed monitor speaks for it.
fn expect_role_reached(recording: &Recording, index: usize) -> RuleResult {
    let [change, monitor, ..] = &recording.calls[index..] else {
        return Ok(());
    };
    let Some(op) = change.call.action.op() else {
        return Ok(());
    };
    if !op.action().changes_role() || !change.follows_fault || !change.call.succeeded() {
        return Ok(());
    }
    let found = match monitor.reported_state() {
        Some(state) if state != op.state_after() => state,
        _ => return Ok(()),
    };
    let message = format!(
        "{op} gave {}, but monitor then found the resource {found}",
        change.call.result()
    );
    let mut failure = recording
        .wrong_result(monitor, "an error")
        .with_message(message)
        .with_consequence(change.call.consequence())
        .with_cause(MISREPORTED_STATE);
    failure.seen = change.call.result();
    failure.variation = vec![op.to_string()];
    Err(failure.into())
}

fn attributes(host: &HostState) -> Vec<&HostObject> {
    host.added
        .iter()
        .filter(|object| object.kind == ObjectKind::Attribute)
        .collect()
}

fn differs_from_usual(attribute: &HostObject, usual: &HostState) -> bool {
    let mut usual_objects = usual.added.iter();
    usual_objects.any(|object| object.is_same_object(attribute) && object != attribute)
}

/// A quantity such as the load changes by itself. A failed measurement gives 0, or no number.
fn is_plausible_reading(value: &str) -> bool {
    let is_number = value.parse::<f64>().is_ok_and(f64::is_finite);
    is_number && value != "0"
}

/// An agent that cannot measure must not publish another value.
fn expect_no_guessed_attribute(
    context: &RuleContext,
    footprint: &Footprint,
    recording: &Recording,
    observed: &ObservedCall,
) -> RuleResult {
    if !recording.experiment.hinders_only_agent {
        return Ok(());
    }
    let mut guesses = attributes(&observed.host);
    guesses.retain(|attribute| {
        !is_plausible_reading(&attribute.detail)
            && differs_from_usual(attribute, &footprint.running)
            && !footprint.started.added.contains(attribute)
    });
    if guesses.is_empty() {
        return Ok(());
    }
    // What is measured may have changed since the undisturbed life cycle.
    let control = context.record(&Experiment::default().start().monitor())?;
    for undisturbed in &control.calls {
        guesses.retain(|attribute| !undisturbed.host.added.contains(attribute));
    }
    let Some(guess) = guesses.first() else {
        return Ok(());
    };
    let call = &observed.call;
    let message = format!(
        "{} gave {}, and set {guess} to {:?} though nothing had changed",
        call.action,
        call.result(),
        guess.detail
    );
    let mut failure = recording
        .wrong_result(observed, "an error, or the attribute as it was")
        .with_message(message)
        .with_consequence("Pacemaker moves whatever depends on the attribute")
        .lowered_to(Level::Advice);
    failure.seen = guess.detail.clone();
    Err(failure.into())
}

/// A changed attribute is a way of noticing too.
fn expect_dead_link_noticed(
    footprint: &Footprint,
    recording: &Recording,
    observed: &ObservedCall,
) -> RuleResult {
    let Some(link) = &recording.experiment.dead_link else {
        return Ok(());
    };
    if observed.call.action != Action::Monitor
        || !observed.host.dead_links.contains(link)
        || attributes(&observed.host) != attributes(&footprint.running)
    {
        return Ok(());
    }
    let message = format!(
        "monitor gave {}, though {link} carried no traffic",
        observed.call.result()
    );
    let failure = recording
        .wrong_result(observed, "an error")
        .with_message(message)
        .lowered_to(Level::Advice);
    Err(failure.into())
}
