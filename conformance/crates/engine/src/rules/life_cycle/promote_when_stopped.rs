use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "promote-when-stopped",
    level: Level::Must,
    summary: "promote on a stopped resource fails, or really promotes it",
    source: "Pacemaker's scheduler",
    explanation: "The service can die just before promote. Failing is honest, and so is starting and promoting it. \
                  Success with nothing running leaves clients without a server.",
    needs: "promote-when-running",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    let mut case = lab.case(State::Stopped)?;
    let promote = case.call(Op::Promote)?;
    if promote.succeeded() {
        case.confirm(&promote, State::Promoted)
    } else {
        Ok(())
    }
}
