use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-when-promoted",
    level: Level::Must,
    summary: "stop stops a promoted instance",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Demote normally comes first, but after a failed demote Pacemaker sends stop to an instance that may \
                  still be promoted. Refusing fences the node.",
    needs: "stop-when-running",
    check: Check::LifeCycle(|lab| lab.case(State::Promoted)?.achieve(Op::Stop).map(drop)),
};
