use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "promote-when-running",
    level: Level::Must,
    summary: "promote returns only when the instance is promoted",
    source: "OCF 1.1, Resource Agent Actions: promote",
    explanation: "Pacemaker sends clients to the instance as soon as promote returns. It must \
                  give 0, not 8, and the next monitor must give 8.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    let mut case = context.case(State::Running)?;
    case.expect_transition(Op::Promote)?;
    Ok(())
}
