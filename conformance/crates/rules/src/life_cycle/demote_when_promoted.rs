use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "demote-when-promoted",
    level: Level::Must,
    summary: "demote leaves the instance running, unpromoted",
    source: "OCF 1.1, Resource Agent Actions: demote",
    explanation: "After a planned switchover no start follows. Pacemaker believes in a running \
                  replica, and may promote it again at any time. So a promote must work after it too.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Promoted)?;
    case.expect_transition(Op::Demote)?;
    case.expect_transition(Op::Promote)
        .in_circumstances("after a demote")?;
    Ok(())
}
