use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "honest-when-failed",
    level: Level::Must,
    summary: "start, promote, demote and stop claim no false success on a service that has died",
    source: "OCF 1.1, Resource Agent Actions",
    explanation: "The service can die just before any action. Recovering it and failing both pass; success must be \
                  true.",
    needs: "start-when-stopped promote-when-running promote-when-stopped demote-when-stopped demote-when-promoted \
            monitor-sees-crash",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let ops = if lab.survey.promotes {
        &Op::ALL[..]
    } else {
        &[Op::Start]
    };
    let failed = lab.survey.active_states().into_iter().map(State::failed);
    lab.each(failed, |state| {
        lab.each(
            ops.iter()
                .filter(|op| (state, **op) != (State::Failed, Op::Stop)),
            |op| judge(lab, state, *op),
        )
    })
}

fn judge(lab: &RuleContext, state: State, op: Op) -> RuleResult {
    let mut case = lab.case(state)?;
    let call = case.call(op)?;
    // What start makes of an instance that was promoted is open, as long as it runs.
    if !call.succeeded()
        || (op == Op::Start
            && state.is_promoted()
            && case.call(Step::Probe)?.reports() == Some(State::Promoted))
    {
        return Ok(());
    }
    case.confirm(&call, op.goal())
}
