use crate::life_cycle::stop_when_running;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "stop-when-promoted",
    level: Level::Must,
    summary: "stop stops a promoted instance",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Demote normally comes first, but after a failed demote Pacemaker sends stop to \
                  an instance that may still be promoted. Refusing fences the node.",
    builds_on: &[&stop_when_running::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Promoted)?;
    case.expect_transition(Op::Stop)?;
    Ok(())
}
