use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "migration",
    level: Level::Must,
    summary: "a migration ends with the resource stopped on the source and running on the target",
    source: "Pacemaker Explained, Migrating Resources",
    explanation: "Pacemaker runs migrate_to on the source, migrate_from on the target, and then stop on the source. \
                  Either half may fail here, since the other node is imaginary, but success must be true and stop must \
                  work afterwards.",
    needs: "start-when-stopped stop-when-running stop-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_action(&Action::MigrateTo)?;
    let mut case = lab.troubled_case(State::Running)?;
    case.call(Action::MigrateTo)?;
    case.achieve(Op::Stop)?;
    let arrival = case.call(Action::MigrateFrom)?;
    if arrival.succeeded() {
        case.confirm(&arrival, State::Running)?;
    }
    case.achieve(Op::Stop).map(drop)
}
