use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-when-running",
    level: Level::Must,
    summary: "start succeeds on a running resource",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "Actions are idempotent. A repeated start that fails bans the resource from the node.",
    needs: "start-when-stopped",
    check: Check::LifeCycle(|lab| lab.case(State::Running)?.achieve(Op::Start).map(drop)),
};
