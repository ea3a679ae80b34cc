use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "probe-when-running",
    level: Level::Must,
    summary: "a probe finds a running resource",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "Pacemaker probes again after a cleanup or its own restart. A probe that misses the resource has it \
                  started a second time.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Running)?;
    let probe = case.observe(Step::Probe, State::Running)?;
    case.confirm(&probe, State::Running)
}
