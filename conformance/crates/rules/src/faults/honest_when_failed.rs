use crate::faults::monitor_sees_crash;
use crate::life_cycle::{
    demote_when_promoted, demote_when_stopped, promote_when_running, promote_when_stopped,
    start_when_stopped,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "honest-when-failed",
    level: Level::Must,
    summary: "start, promote, demote and stop claim no false success on a service that has died",
    source: "OCF 1.1, Resource Agent Actions",
    explanation: "The service can die just before any action. Recovering it and failing both \
                  pass; success must be true.",
    builds_on: &[
        &start_when_stopped::RULE,
        &promote_when_running::RULE,
        &promote_when_stopped::RULE,
        &demote_when_stopped::RULE,
        &demote_when_promoted::RULE,
        &monitor_sees_crash::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let failed_states = context
        .first_life_cycle
        .active_states()
        .into_iter()
        .map(State::failed);
    context.for_each(failed_states, |state| {
        let mut ops = if context.first_life_cycle.promotes {
            Op::ALL.to_vec()
        } else {
            vec![Op::Start]
        };
        // stop-after-crash judges that one.
        if state == State::Failed {
            ops.retain(|op| *op != Op::Stop);
        }
        context.for_each(ops, |op| judge(context, state, op))
    })
}

fn judge(context: &RuleContext, state: State, op: Op) -> RuleResult {
    let mut case = context.case(state)?;
    let call = case.call(op)?;
    if !call.succeeded() {
        return Ok(());
    }
    // What start makes of an instance that was promoted is open, as long as it runs.
    if op == Op::Start && state.is_promoted() {
        let probe = case.call(Step::Probe)?;
        if probe.reported_state() == Some(State::Promoted) {
            return Ok(());
        }
    }
    case.expect_state_after(&call, op.state_after())
}
