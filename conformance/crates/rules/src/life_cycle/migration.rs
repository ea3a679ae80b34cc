use crate::life_cycle::{start_when_stopped, stop_when_running, stop_when_stopped};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "migration",
    level: Level::Must,
    summary: "a migration ends with the resource stopped on the source and running on the target",
    source: "Pacemaker Explained, Migrating Resources",
    explanation: "Pacemaker runs migrate_to on the source, migrate_from on the target, and then \
                  stop on the source. Either half may fail here, since the other node is \
                  imaginary, but success must be true and stop must work afterwards.",
    builds_on: &[
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_when_stopped::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_action(&Action::MigrateTo)?;
    let mut case = context.case_with_short_waits(State::Running)?;
    case.call(Action::MigrateTo)?;
    case.expect_transition(Op::Stop)?;
    let arrival = case.call(Action::MigrateFrom)?;
    if arrival.succeeded() {
        case.expect_state_after(&arrival, State::Running)?;
    }
    case.expect_transition(Op::Stop)?;
    Ok(())
}
