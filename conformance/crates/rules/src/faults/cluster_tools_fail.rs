use crate::life_cycle::{stop_leaves_nothing, stop_when_running};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "cluster-tools-fail",
    level: Level::Should,
    summary: "monitor and stop cope with cluster tools that fail",
    source: "Good practice",
    explanation: "The attribute daemon can be busy or restarting. A score that cannot be written \
                  is no reason to call the service stopped, nor to fail a stop and have the node \
                  fenced.",
    builds_on: &[&stop_when_running::RULE, &stop_leaves_nothing::RULE],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    if context
        .first_life_cycle
        .calls()
        .all(|call| call.tool_calls.is_empty())
    {
        return NotPassed::inapplicable("it calls no cluster tool");
    }
    let mut case = context.case(State::Running)?;
    case.inject_fault(Fault::BreakTools)?;
    monitor_and_stop(&mut case).caused_by("while the cluster tools failed")
}

fn monitor_and_stop(case: &mut Case) -> RuleResult {
    let monitor = case.call(Action::Monitor)?;
    if monitor.gave(Code::NOT_RUNNING) {
        return Err(case.wrong_result(&monitor, "0, or an error").into());
    }
    let stop = case.expect_success(Op::Stop)?;
    case.inject_fault(Fault::MendTools)?;
    case.expect_state_after(&stop, State::Stopped)
}
