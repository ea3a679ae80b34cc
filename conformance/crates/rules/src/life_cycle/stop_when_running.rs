use crate::life_cycle::probe_when_stopped;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "stop-when-running",
    level: Level::Must,
    summary: "stop returns only when the resource is stopped",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Once stop succeeds, Pacemaker unmounts the storage and starts the resource \
                  elsewhere.",
    builds_on: &[&probe_when_stopped::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Running)?;
    case.expect_transition(Op::Stop)?;
    case.expect_report(Step::Probe, State::Stopped)?;
    Ok(())
}
