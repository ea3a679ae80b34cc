use ocfkit_sandbox::WrittenFiles;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "monitor-leaks-nothing",
    level: Level::Should,
    summary: "monitor leaves no growing trail of files or processes",
    source: "Good practice",
    explanation: "Monitor runs thousands of times a day, so one stray temporary file or process \
                  for each call fills the node.",
    builds_on: &[],
    check: Check::Stress(check),
};

/// A leak must add this many things with each batch of this many monitors.
const BATCH: usize = 4;

/// The sandbox after one batch of monitors.
struct Sample {
    files: WrittenFiles,
    processes: Vec<Process>,
}

fn check(context: &RuleContext) -> RuleResult {
    // A deeper monitor does all that a shallow one does.
    let depths = context
        .agent
        .metadata
        .monitors()
        .map(|monitor| monitor.depth);
    let deepest = depths.max().filter(|depth| *depth > 0);
    context.in_every_state(|case, state| {
        let step = match state {
            State::Stopped => Step::Probe,
            _ => Step::Monitor(deepest),
        };
        let Some(leak) = find_leak(case, &step)? else {
            return Ok(());
        };
        let message = format!("each monitor of a {state} resource leaves something behind");
        let failure = case.failure(message, "nothing", leak);
        Err(failure.with_consequence("the node slowly fills up").into())
    })
}

fn find_leak(case: &mut Case, step: &Step) -> RuleResult<Option<String>> {
    let first = run_batch(case, step)?;
    let second = run_batch(case, step)?;
    let third = run_batch(case, step)?;
    let grows = |count: fn(&Sample) -> usize| {
        count(&second) >= count(&first) + BATCH && count(&third) >= count(&second) + BATCH
    };

    if grows(|sample| sample.files.len()) {
        let new_file = third
            .files
            .keys()
            .find(|path| !second.files.contains_key(*path));
        return Ok(Some(format!(
            "a file, such as {}",
            new_file.map_or("", String::as_str)
        )));
    }
    if grows(|sample| sample.processes.len()) {
        let mut new_processes = third.processes;
        new_processes.retain(|process| !first.processes.contains(process));
        let lasting = case.machine.lasting_processes(&new_processes)?;
        if lasting.len() >= 2 * BATCH {
            return Ok(Some(format!(
                "a process, such as {}",
                list_processes(&lasting[..1])
            )));
        }
    }
    Ok(None)
}

fn run_batch(case: &mut Case, step: &Step) -> RuleResult<Sample> {
    for _ in 0..BATCH {
        case.call(step.clone())?;
    }
    Ok(Sample {
        files: case.machine.sandbox.written_files()?,
        processes: case.machine.settled_processes()?,
    })
}
