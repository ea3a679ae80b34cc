use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "data-survives-demotion",
    level: Level::Must,
    summary: "what was written before a demote is there after the next promote",
    source: "Pacemaker's scheduler",
    explanation: "A demoted instance may be the only whole copy, and Pacemaker may well promote it again. It must keep \
                  its data until it has a primary to copy from.",
    needs: "start-when-stopped promote-when-running demote-when-promoted",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_data()?;
    let mut case = lab.case(State::Promoted)?;
    let value = case.store()?;
    case.arrange(Op::Demote)?;
    case.arrange(Op::Promote)?;
    case.require_value(value, "a demote and a promote")
}
