use crate::life_cycle::probe_when_running;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "monitor-when-frozen",
    level: Level::Must,
    summary: "monitor does not call a hung service stopped",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "7 means cleanly stopped. After a probe says so, Pacemaker sends no stop and may \
                  start a second copy while the first still exists. Success, an error and a \
                  timeout all pass.",
    builds_on: &[&probe_when_running::RULE],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_processes()?;
    context.for_each(context.first_life_cycle.active_states(), |state| {
        context.for_each([Step::Probe, Step::Monitor(None)], |step| {
            judge(context, state, step)
        })
    })
}

fn judge(context: &RuleContext, state: State, step: Step) -> RuleResult {
    let mut case = context.case(state)?;
    case.inject_fault(Fault::Freeze)?;
    let frozen = case.machine.agent_processes()?;
    let Some(call) = case.try_call(step)? else {
        return Ok(());
    };
    let is_still_there = call
        .live_processes
        .iter()
        .any(|process| frozen.contains(process));
    if !call.gave(Code::NOT_RUNNING) || !is_still_there {
        return Ok(());
    }
    let message = format!(
        "{} gave {} while the service was only hung",
        call.label,
        call.result()
    );
    let failure = case
        .wrong_result(&call, "an error, since the process exists")
        .with_message(message)
        .without_cause()
        .with_consequence(
            "after such a probe Pacemaker sends no stop, and may start a second copy",
        );
    Err(failure.into())
}
