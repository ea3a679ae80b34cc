use crate::life_cycle::{
    promote_when_running, start_after_stop, start_when_stopped, stop_when_promoted,
    stop_when_running,
};
use crate::prelude::*;
use crate::support::data;

pub static RULE: Rule = Rule {
    name: "data-survives-restart",
    level: Level::Must,
    summary: "what was written before a stop is there after the next start",
    source: "Pacemaker's recovery, which restarts in place",
    explanation: "Pacemaker restarts a resource for a changed parameter, a standby or a failure \
                  elsewhere in its group. Stop must give the service time to save, and start must \
                  not tidy the data away. Skip this rule for a cache that keeps nothing.",
    builds_on: &[
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &start_after_stop::RULE,
        &promote_when_running::RULE,
        &stop_when_promoted::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    data::need_commands(context)?;
    let state = data::writable_state(context);
    let mut case = context.case(state)?;
    let value = data::store(&mut case)?;
    case.arrange_shutdown()?;
    case.reach(state)?;
    data::expect_value(&mut case, value, "a stop and a start")
}
