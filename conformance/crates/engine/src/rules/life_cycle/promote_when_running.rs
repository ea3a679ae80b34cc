use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "promote-when-running",
    level: Level::Must,
    summary: "promote returns only when the instance is promoted",
    source: "OCF 1.1, Resource Agent Actions: promote",
    explanation: "Pacemaker sends clients to the instance as soon as promote returns. It must give 0, not 8, and the \
                  next monitor must give 8.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    lab.case(State::Running)?.achieve(Op::Promote).map(drop)
}
