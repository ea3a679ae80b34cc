use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-when-running",
    level: Level::Must,
    summary: "stop returns only when the resource is stopped",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Once stop succeeds, Pacemaker unmounts the storage and starts the resource elsewhere.",
    needs: "probe-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Running)?;
    case.achieve(Op::Stop)?;
    case.observe(Step::Probe, State::Stopped).map(drop)
}
