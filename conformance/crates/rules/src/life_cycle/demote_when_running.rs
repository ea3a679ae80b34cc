use crate::life_cycle::demote_when_promoted;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "demote-when-running",
    level: Level::Must,
    summary: "demote succeeds on an unpromoted instance",
    source: "OCF 1.1, Resource Agent Actions: demote",
    explanation: "Actions are idempotent, and Pacemaker sends demote after every failed promote.",
    builds_on: &[&demote_when_promoted::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    let mut case = context.case(State::Running)?;
    case.expect_transition(Op::Demote)?;
    Ok(())
}
