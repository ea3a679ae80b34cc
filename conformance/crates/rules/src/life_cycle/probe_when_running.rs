use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "probe-when-running",
    level: Level::Must,
    summary: "a probe finds a running resource",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "Pacemaker probes again after a cleanup or its own restart. A probe that misses \
                  the resource has it started a second time.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Running)?;
    let probe = case.expect_report(Step::Probe, State::Running)?;
    case.expect_state_after(&probe, State::Running)
}
