use crate::faults::monitor_sees_crash;
use crate::life_cycle::{stop_when_running, stop_when_stopped};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "stop-after-crash",
    level: Level::Must,
    summary: "stop succeeds after the service has died",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Every recovery begins with stop. If that fails because there is nothing to \
                  signal, a crash costs the whole node.",
    builds_on: &[
        &stop_when_stopped::RULE,
        &stop_when_running::RULE,
        &monitor_sees_crash::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    // A monitor may tidy up, but the crash can also come just before the stop.
    let unnoticed = context.variation("unnoticed", stop_at_once(context));
    let noticed = context.for_each(context.first_life_cycle.active_states(), |state| {
        let mut case = context.case(state.failed())?;
        case.call(Action::Monitor)?;
        case.expect_shutdown()?;
        Ok(())
    });
    combine([noticed, unnoticed])
}

fn stop_at_once(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Failed)?;
    case.expect_transition(Op::Stop)?;
    Ok(())
}
