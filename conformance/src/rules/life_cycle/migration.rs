use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "migration",
        level: Level::Must,
        summary: "a migration ends with the resource stopped on the source and running on the target",
        source: "Pacemaker Explained, Migrating Resources",
        explanation: "Pacemaker runs migrate_to on the source, migrate_from on the target, and then stop on the \
                      source. Either half may fail here, since the other node is imaginary, but success must be true \
                      and stop must work afterwards.",
    },
    needs: &["start-when-stopped", "stop-when-running", "stop-when-stopped"],
    check: Check::LifeCycle(check),
};

fn check(lab: &Lab) -> Judged {
    lab.need_action("migrate_to")?;
    let mut case = lab.case(State::Running)?;
    case.expect_trouble();
    case.call(Move::Action("migrate_to".into()))?;
    case.achieve(Op::Stop)?;
    let arrival = case.call(Move::Action("migrate_from".into()))?;
    if arrival.succeeded() {
        case.confirm(&arrival, State::Running)?;
    }
    case.achieve(Op::Stop).map(drop)
}
