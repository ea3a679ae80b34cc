use crate::life_cycle::{demote_when_promoted, promote_when_running, start_when_stopped};
use crate::prelude::*;
use crate::support::data;

pub static RULE: Rule = Rule {
    name: "unpromoted-takes-no-write",
    level: Level::Must,
    summary: "an instance acknowledges no write after start, or after demote",
    source: "OCF 1.1, Resource Agent Actions: start and demote",
    explanation: "Pacemaker promotes another instance as soon as these actions return. What this \
                  one acknowledges then is lost when it next copies the primary.",
    builds_on: &[
        &start_when_stopped::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    data::need_commands(context)?;
    context.need_roles()?;
    context.for_each([Op::Start, Op::Demote], |op| {
        let mut case = unpromoted_by(context, op)?;
        if !data::takes_write(&mut case)? {
            return Ok(());
        }
        let message = format!("after {op}, the unpromoted instance acknowledged a write");
        let failure = case
            .failure(message, "the --write command fails", "it succeeds")
            .with_consequence("two nodes take writes, and those of this one are lost");
        Err(failure.into())
    })
}

fn unpromoted_by<'a>(context: &'a RuleContext, op: Op) -> RuleResult<Case<'a>> {
    if op == Op::Start {
        return context.case(State::Running);
    }
    let mut case = context.case(State::Promoted)?;
    // A command that never works would pass.
    data::store(&mut case)?;
    case.arrange(Op::Demote)?;
    Ok(case)
}
