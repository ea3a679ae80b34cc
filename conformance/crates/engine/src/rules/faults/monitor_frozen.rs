use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "monitor-when-frozen",
    level: Level::Must,
    summary: "monitor does not call a hung service stopped",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "7 means cleanly stopped. After a probe says so, Pacemaker sends no stop and may start a second copy \
                  while the first still exists. Success, an error and a timeout all pass.",
    needs: "probe-when-running",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_processes()?;
    lab.each(lab.survey.active_states(), |state| {
        lab.each([Step::Probe, Step::Monitor(None)], |made| {
            judge(lab, state, made)
        })
    })
}

fn judge(lab: &RuleContext, state: State, made: Step) -> RuleResult {
    let mut case = lab.case(state)?;
    case.fault(Fault::Freeze)?;
    let frozen = case.machine.service()?;
    let misses = |call: &Call| {
        call.gave(Code::NOT_RUNNING) && call.left.iter().any(|it| frozen.contains(it))
    };
    let Some(call) = case.try_call(made)?.filter(misses) else {
        return Ok(());
    };
    let message = format!(
        "{} gave {} while the service was only hung",
        call.label,
        call.result()
    );
    let failure = Failure {
        message,
        cause: None,
        ..case.wrong(&call, "an error, since the process exists")
    };
    Err(failure
        .causing("after such a probe Pacemaker sends no stop, and may start a second copy")
        .into())
}
