use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "unpromoted-takes-no-write",
    level: Level::Must,
    summary: "an instance acknowledges no write after start, or after demote",
    source: "OCF 1.1, Resource Agent Actions: start and demote",
    explanation: "Pacemaker promotes another instance as soon as these actions return. What this one acknowledges then \
                  is lost when it next copies the primary.",
    needs: "start-when-stopped promote-when-running demote-when-promoted",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_data()?;
    lab.need_roles()?;
    lab.each([Op::Start, Op::Demote], |op| {
        let mut case = lab.case(if op == Op::Start {
            State::Running
        } else {
            State::Promoted
        })?;
        if op == Op::Demote {
            // A command that never works would pass.
            case.store()?;
            case.arrange(Op::Demote)?;
        }
        if !case.takes_write()? {
            return Ok(());
        }
        let message = format!("after {op}, the unpromoted instance acknowledged a write");
        let failure = case.failure(message, "the --write command fails", "it succeeds");
        Err(failure
            .causing("two nodes take writes, and those of this one are lost")
            .into())
    })
}
