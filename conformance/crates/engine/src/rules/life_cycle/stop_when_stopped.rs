use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-when-stopped",
    level: Level::Must,
    summary: "stop succeeds on a stopped resource",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Pacemaker sends stop after every failed start and probe, and after a crash. Any code but 0, even 7, \
                  fences the node.",
    needs: "probe-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Stopped)?;
    case.achieve(Op::Stop)?;
    case.arrange(Op::Start)?;
    case.arrange(Op::Stop)?;
    case.achieve(Op::Stop).map(drop)
}
