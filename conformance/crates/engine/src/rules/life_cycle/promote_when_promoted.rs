use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "promote-when-promoted",
    level: Level::Must,
    summary: "promote succeeds on a promoted instance",
    source: "OCF 1.1, Resource Agent Actions: promote",
    explanation: "Actions are idempotent. Any code but 0, even 8, has the instance demoted and restarted.",
    needs: "promote-when-running",
    check: Check::LifeCycle(|lab| lab.case(State::Promoted)?.achieve(Op::Promote).map(drop)),
};
