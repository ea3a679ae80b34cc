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
    context.in_every_state(|case, state| {
        let Some(leak) = find_leak(case, state)? else {
            return Ok(());
        };
        let message = format!("each monitor of a {state} resource leaves something behind");
        let failure = case.failure(message, "nothing", leak);
        Err(failure.with_consequence("the node slowly fills up").into())
    })
}

fn find_leak(case: &mut Case, state: State) -> RuleResult<Option<String>> {
    let first = run_batch(case, state)?;
    let second = run_batch(case, state)?;
    let third = run_batch(case, state)?;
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

fn run_batch(case: &mut Case, state: State) -> RuleResult<Sample> {
    let action = if state == State::Stopped {
        Action::Probe
    } else {
        Action::Monitor
    };
    for _ in 0..BATCH {
        case.call(action.clone())?;
    }
    Ok(Sample {
        files: case.machine.sandbox.written_files()?,
        processes: case.machine.settled_processes()?,
    })
}
