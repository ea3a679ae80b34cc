use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "demote-when-promoted",
    level: Level::Must,
    summary: "demote leaves the instance running, unpromoted",
    source: "OCF 1.1, Resource Agent Actions: demote",
    explanation: "After a planned switchover no start follows. Pacemaker believes in a running replica, and may \
                  promote it again at any time.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Promoted)?;
    case.achieve(Op::Demote)?;
    case.achieve(Op::Promote).map(drop).given("after a demote")
}
