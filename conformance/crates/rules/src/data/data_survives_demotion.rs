use crate::life_cycle::{demote_when_promoted, promote_when_running, start_when_stopped};
use crate::prelude::*;
use crate::support::data;

pub static RULE: Rule = Rule {
    name: "data-survives-demotion",
    level: Level::Must,
    summary: "what was written before a demote is there after the next promote",
    source: "Pacemaker's scheduler",
    explanation: "A demoted instance may be the only whole copy, and Pacemaker may well promote \
                  it again. It must keep its data until it has a primary to copy from.",
    builds_on: &[
        &start_when_stopped::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    data::need_commands(context)?;
    let mut case = context.case(State::Promoted)?;
    let value = data::store(&mut case)?;
    case.arrange(Op::Demote)?;
    case.arrange(Op::Promote)?;
    data::expect_value(&mut case, value, "a demote and a promote")
}
