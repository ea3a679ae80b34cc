use crate::faults::{monitor_sees_crash, start_after_crash, stop_after_crash};
use crate::life_cycle::{
    demote_when_stopped, promote_when_running, start_after_stop, start_when_stopped,
    stop_when_stopped,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "promoted-recovery",
    level: Level::Must,
    summary: "the recovery of a promoted service that died runs through",
    source: "Pacemaker's scheduler",
    explanation: "Pacemaker sends demote, stop, start and promote in one transition, with their \
                  notifications. Demote may fail softly. The rest must work.",
    builds_on: &[
        &start_when_stopped::RULE,
        &stop_when_stopped::RULE,
        &promote_when_running::RULE,
        &monitor_sees_crash::RULE,
        &stop_after_crash::RULE,
        &start_after_crash::RULE,
        &start_after_stop::RULE,
        &demote_when_stopped::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::FailedPromoted)?;
    let monitor = case.call(Action::Monitor)?;
    if monitor.reported_state() == Some(State::Promoted) {
        return Err(case.wrong_result(&monitor, "7, 9 or an error").into());
    }
    let demote = case.call(Step::Ops(Op::ALL.into()))?;
    let is_soft_failure = matches!(
        demote.code(),
        Some(Code::GENERIC | Code::NOT_RUNNING | Code::FAILED_PROMOTED)
    );
    if !demote.succeeded() && !is_soft_failure {
        return Err(case.wrong_result(&demote, "0, or a soft failure").into());
    }
    for op in [Op::Stop, Op::Start, Op::Promote] {
        case.expect_transition(op)
            .in_circumstances("in the recovery from a crash")?;
    }
    Ok(())
}
