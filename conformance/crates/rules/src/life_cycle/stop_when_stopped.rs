use crate::life_cycle::probe_when_stopped;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "stop-when-stopped",
    level: Level::Must,
    summary: "stop succeeds on a stopped resource",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Pacemaker sends stop after every failed start and probe, and after a crash. Any \
                  code but 0, even 7, fences the node.",
    builds_on: &[&probe_when_stopped::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Stopped)?;
    case.expect_transition(Op::Stop)?;
    case.arrange(Op::Start)?;
    case.arrange(Op::Stop)?;
    case.expect_transition(Op::Stop)?;
    Ok(())
}
