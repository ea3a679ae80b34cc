use ocfkit_driver::MAX_HELPER_LIFETIME;

use crate::life_cycle::stop_when_running;
use crate::prelude::*;
use crate::support::processes::expect_none_lasting;

pub static RULE: Rule = Rule {
    name: "stop-leaves-nothing",
    level: Level::Must,
    summary: "no process of the resource outlives stop",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Wait until the service has gone, and end its helpers too: they keep storage \
                  busy and overlap with the next node. Processes that end by themselves within \
                  seconds in any case, such as the sleep of a shell loop, count only if they \
                  still write to a file. A watchdog's bare sleep does not count if it is no \
                  longer than the timeout.",
    builds_on: &[&stop_when_running::RULE],
    check: Check::LifeCycle(check),
};

const EXPECTED: &str = "no process is left";

fn check(context: &RuleContext) -> RuleResult {
    context.for_each(context.first_life_cycle.active_states(), |state| {
        judge(context, state)
    })
}

fn judge(context: &RuleContext, state: State) -> RuleResult {
    let mut case = context.case(state)?;
    let before = case.machine.settled_processes()?;
    case.demote_for_stop()?;
    let stop = case.call(Op::Stop)?;
    if !stop.succeeded() {
        return NotPassed::blocked(&Action::Stop, "stop fails");
    }
    if stop.live_processes.is_empty() {
        return Ok(());
    }
    let left = case.machine.remaining_processes(&stop.live_processes)?;

    // What demote or stop itself launched is unknown to an undisturbed run, so time has to tell.
    let mut launched = Vec::new();
    for process in left.iter().filter(|process| !before.contains(process)) {
        let timer = case.machine.sandbox.requested_sleep(process)?;
        let is_watchdog =
            timer.is_some_and(|time| time > MAX_HELPER_LIFETIME && time <= stop.timeout);
        if !is_watchdog {
            launched.push(process.clone());
        }
    }
    if let Some(path) = case.machine.find_late_write()? {
        let message = format!("stop left a process that went on writing to {path}");
        let failure = case
            .failure(message, EXPECTED, list_processes(&stop.live_processes))
            .blaming(&stop)
            .with_consequence("the next node may open the same data meanwhile");
        return Err(failure.into());
    }
    let staying = case.machine.remaining_processes(&launched)?;
    if !staying.is_empty() {
        let message = "stop left a process running";
        let failure = case
            .failure(message, EXPECTED, list_processes(&staying))
            .blaming(&stop)
            .with_consequence(stop.consequence());
        return Err(failure.into());
    }
    expect_none_lasting(context, case, &stop, &left)
}
