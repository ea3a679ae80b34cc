use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "demote-when-running",
    level: Level::Must,
    summary: "demote succeeds on an unpromoted instance",
    source: "OCF 1.1, Resource Agent Actions: demote",
    explanation: "Actions are idempotent, and Pacemaker sends demote after every failed promote.",
    needs: "demote-when-promoted",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    lab.case(State::Running)?.achieve(Op::Demote).map(drop)
}
