use ocfkit_driver::Harm;
use ocfkit_engine::{OTHER_PROCESS, bystander_label};

use crate::prelude::*;
use crate::support::territory::Territory;

pub static RULE: Rule = Rule {
    name: "harms-nothing-else",
    level: Level::Should,
    summary: "no action ends, removes or changes what is not the resource's",
    source: "Good practice",
    explanation: "A node runs other things. Choose processes by what they use or by a recorded \
                  identity, not by name or by file system; remove exactly what start made; and \
                  leave the owners and modes of shared files alone. A file is the resource's if a \
                  parameter names it or its directory, or if it lies where the resource makes or \
                  holds files. What is back by the end of stop does not count, nor do logs, \
                  caches, lock files, and the records of a tool that keeps the resource in its own \
                  store.",
    builds_on: &[],
    check: Check::Invariant(check),
};

/// Each is confirmed in a sandbox of its own.
const MAX_VICTIMS: usize = 8;

fn check(context: &RuleContext, _: &Footprint, recording: &Recording) -> RuleResult {
    let Some(stop) = recording
        .calls
        .iter()
        .rfind(|observed| observed.is(Op::Stop))
    else {
        return Ok(());
    };
    let mut failures = harmed_objects(context, recording, stop);
    failures.extend(damaged_files(context, recording, stop));
    let mut results = vec![Ok(())];
    results.extend(failures.into_iter().map(|failure| Err(failure.into())));
    combine(results)
}

/// The processes, mounts, addresses and watched files that were there before the agent.
fn harmed_objects(
    context: &RuleContext,
    recording: &Recording,
    stop: &ObservedCall,
) -> Vec<Failure> {
    let harms = stop
        .host
        .harms
        .iter()
        .filter(|harm| !is_excused(context, &recording.experiment, stop, harm));
    let mut failures = Vec::new();
    for harm in harms.take(MAX_VICTIMS) {
        let failure = |victim: &str| {
            report(recording, stop, victim, harm.to_string(), |host| {
                host.harms.contains(harm)
            })
        };
        failures.push(match harm {
            Harm::Killed(process) => {
                failure(bystander_label(&process.command).unwrap_or(OTHER_PROCESS))
            }
            Harm::Removed(object) | Harm::Changed { object, .. } => {
                failure(object.kind.id_word()).at_site(&object.name)
            }
        });
    }
    failures
}

fn is_excused(
    context: &RuleContext,
    experiment: &Experiment,
    stop: &ObservedCall,
    harm: &Harm,
) -> bool {
    let object = match harm {
        Harm::Killed(process) => return experiment.may_harm.contains(&process.command),
        Harm::Removed(object) | Harm::Changed { object, .. } => object,
    };
    if experiment.may_harm.contains(&object.name) {
        return true;
    }
    match object.kind {
        // The owner and mode of a file that a parameter names are the agent's business.
        ObjectKind::File => {
            let is_named = context.parameter_naming(&object.name).is_some()
                || experiment.values().any(|value| value == object.name);
            is_named && matches!(harm, Harm::Changed { .. })
        }
        // Sockets go with their processes.
        ObjectKind::Socket => true,
        // A stop that failed makes no claim to have put things back.
        _ => !stop.call.succeeded() || experiment.impact == Impact::BrokenCommand,
    }
}

/// The files anywhere on the node with which the resource has no business.
fn damaged_files(
    context: &RuleContext,
    recording: &Recording,
    stop: &ObservedCall,
) -> Vec<Failure> {
    let territory = Territory::new(context.agent, recording);
    let foreign_files = stop.host.damaged_files.iter().filter(|file| {
        !territory.covers(file) && !recording.experiment.may_harm.contains(&file.path)
    });
    let mut failures = Vec::new();
    for file in foreign_files.take(MAX_VICTIMS) {
        let shows_it = |host: &HostState| {
            host.damaged_files
                .iter()
                .any(|other| other.path == file.path)
        };
        let failure = report(
            recording,
            stop,
            ObjectKind::File.id_word(),
            file.to_string(),
            shows_it,
        );
        failures.push(failure.at_site(&file.path));
    }
    failures
}

/// The message names the first action after which the host `shows_harm`. The id ends in the victim.
fn report(
    recording: &Recording,
    stop: &ObservedCall,
    victim: &str,
    harm: String,
    shows_harm: impl Fn(&HostState) -> bool,
) -> Failure {
    let culprit = recording
        .calls
        .iter()
        .find(|observed| shows_harm(&observed.host))
        .unwrap_or(stop);
    let mut failure = recording
        .wrong_result(stop, "all else stays as it was")
        .with_message(format!("{} does harm: {harm}", culprit.call.action))
        .with_consequence("whatever relies on it fails, and Pacemaker does not know why");
    failure.seen = harm;
    failure.variation = vec![victim.into()];
    failure.cell = None;
    failure
}
