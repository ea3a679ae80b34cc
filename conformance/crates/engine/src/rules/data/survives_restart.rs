use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "data-survives-restart",
    level: Level::Must,
    summary: "what was written before a stop is there after the next start",
    source: "Pacemaker's recovery, which restarts in place",
    explanation: "Pacemaker restarts a resource for a changed parameter, a standby or a failure elsewhere in its group. \
                  Stop must give the service time to save, and start must not tidy the data away. Skip this rule for a \
                  cache that keeps nothing.",
    needs: "start-when-stopped stop-when-running start-after-stop promote-when-running stop-when-promoted",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_data()?;
    let state = lab.writable_state()?;
    let mut case = lab.case(state)?;
    let value = case.store()?;
    case.arrange_shut_down()?;
    case.reach(state)?;
    case.require_value(value, "a stop and a start")
}
