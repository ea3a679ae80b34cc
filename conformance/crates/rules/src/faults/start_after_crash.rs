use crate::faults::{monitor_sees_crash, stop_after_crash};
use crate::life_cycle::{start_after_stop, start_when_stopped};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "start-after-crash",
    level: Level::Must,
    summary: "the resource starts again after a crash and a stop",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "What the dead service left behind must not be in the way, or the resource is \
                  banned from the node.",
    builds_on: &[
        &start_when_stopped::RULE,
        &start_after_stop::RULE,
        &monitor_sees_crash::RULE,
        &stop_after_crash::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Failed)?;
    case.arrange(Op::Stop)?;
    case.expect_transition(Op::Start)
        .in_circumstances("after a crash and a stop")?;
    Ok(())
}
