use crate::life_cycle::promote_when_running;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "promote-when-promoted",
    level: Level::Must,
    summary: "promote succeeds on a promoted instance",
    source: "OCF 1.1, Resource Agent Actions: promote",
    explanation: "Actions are idempotent. Any code but 0, even 8, has the instance demoted and \
                  restarted.",
    builds_on: &[&promote_when_running::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Promoted)?;
    case.expect_transition(Op::Promote)?;
    Ok(())
}
