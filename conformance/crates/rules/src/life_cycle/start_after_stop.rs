use crate::life_cycle::{
    promote_when_running, start_when_stopped, stop_leaves_nothing, stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "start-after-stop",
    level: Level::Must,
    summary: "a resource that was stopped starts again",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "A restart in place is Pacemaker's usual recovery. Locks, sockets and state that \
                  stop leaves behind must not be in the way, nor bring an instance back promoted.",
    builds_on: &[
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
        &promote_when_running::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.for_each(context.first_life_cycle.active_states(), |state| {
        let mut case = context.case(state)?;
        case.arrange_shutdown()?;
        case.expect_transition(Op::Start)
            .in_circumstances(&format!("after a {state} resource was stopped"))?;
        Ok(())
    })
}
