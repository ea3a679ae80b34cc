use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-leaves-nothing",
    level: Level::Must,
    summary: "no process of the resource outlives stop",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Wait until the service has gone, and end its helpers too: they keep storage busy and overlap with \
                  the next node. Processes that end by themselves within seconds in any case, such as the sleep of a \
                  shell loop, count only if they still write to a file. A watchdog's bare sleep does not count if \
                  it is no longer than the timeout.",
    needs: "stop-when-running",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.each(lab.survey.active_states(), |state| {
        let mut case = lab.case(state)?;
        let before = case.machine.settled_service()?;
        if state == State::Promoted {
            case.call(Step::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        let stop = case.call(Op::Stop)?;
        if !stop.succeeded() {
            return NotPassed::blocked(&Action::Stop, "stop fails");
        }
        if stop.left.is_empty() {
            return Ok(());
        }
        let left = case.machine.remaining(&stop.left)?;
        // What demote or stop itself launched is unknown to the control run, so time has to tell.
        let mut launched = Vec::new();
        for process in left.iter().filter(|process| !before.contains(process)) {
            let timer = case.machine.sandbox.timer(process)?;
            let is_watchdog = timer.is_some_and(|time| time > LASTING && time <= stop.timeout);
            if !is_watchdog {
                launched.push(process.clone());
            }
        }
        if let Some(path) = case.machine.late_write()? {
            let message = format!("stop left a process that went on writing to {path}");
            let failure = case.failure(message, "no process is left", name_processes(&stop.left));
            return Err(failure
                .blaming(&stop)
                .causing("the next node may open the same data meanwhile")
                .into());
        }
        let stays = case.machine.remaining(&launched)?;
        if !stays.is_empty() {
            let failure = case.failure(
                "stop left a process running",
                "no process is left",
                name_processes(&stays),
            );
            return Err(failure.blaming(&stop).causing(stop.consequence()).into());
        }
        lab.require_none_lasting(case, &stop, &left)
    })
}
