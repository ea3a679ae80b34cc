use crate::life_cycle::start_when_stopped;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "start-when-running",
    level: Level::Must,
    summary: "start succeeds on a running resource",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "Actions are idempotent. A repeated start that fails bans the resource from the \
                  node.",
    builds_on: &[&start_when_stopped::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Running)?;
    case.expect_transition(Op::Start)?;
    Ok(())
}
