use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-after-crash",
    level: Level::Must,
    summary: "the resource starts again after a crash and a stop",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "What the dead service left behind must not be in the way, or the resource is banned from the node.",
    needs: "start-when-stopped start-after-stop monitor-sees-crash stop-after-crash",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Failed)?;
    case.arrange(Op::Stop)?;
    case.achieve(Op::Start)
        .map(drop)
        .given("after a crash and a stop")
}
