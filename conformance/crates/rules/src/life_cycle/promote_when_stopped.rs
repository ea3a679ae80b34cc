use crate::life_cycle::promote_when_running;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "promote-when-stopped",
    level: Level::Must,
    summary: "promote on a stopped resource fails, or really promotes it",
    source: "Pacemaker's scheduler",
    explanation: "The service can die just before promote. Failing is honest, and so is starting \
                  and promoting it. Success with nothing running leaves clients without a server.",
    builds_on: &[&promote_when_running::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    let mut case = context.case(State::Stopped)?;
    let promote = case.call(Op::Promote)?;
    if promote.succeeded() {
        case.expect_state_after(&promote, State::Promoted)?;
    }
    Ok(())
}
