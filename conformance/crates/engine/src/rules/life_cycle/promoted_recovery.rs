use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "promoted-recovery",
    level: Level::Must,
    summary: "the recovery of a promoted service that died runs through",
    source: "Pacemaker's scheduler",
    explanation: "Pacemaker sends demote, stop, start and promote in one transition, with their notifications. Demote \
                  may fail softly. The rest must work.",
    needs: "start-when-stopped stop-when-stopped promote-when-running monitor-sees-crash stop-after-crash \
            start-after-crash start-after-stop demote-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::FailedPromoted)?;
    let monitor = case.call(Step::Monitor(None))?;
    if monitor.reports() == Some(State::Promoted) {
        return Err(case.wrong(&monitor, "7, 9 or an error").into());
    }
    let demote = case.call(Step::Ops(Op::ALL.into()))?;
    if !demote.succeeded()
        && ![Code::GENERIC, Code::NOT_RUNNING, Code::FAILED_PROMOTED]
            .into_iter()
            .any(|code| demote.gave(code))
    {
        return Err(case.wrong(&demote, "0, or a soft failure").into());
    }
    for op in [Op::Stop, Op::Start, Op::Promote] {
        case.achieve(op).given("in the recovery from a crash")?;
    }
    Ok(())
}
