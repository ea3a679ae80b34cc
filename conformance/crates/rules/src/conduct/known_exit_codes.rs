use ocfkit_ocf::ReleaseChange;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "known-exit-codes",
    level: Level::Should,
    summary: "every action ends with one of OCF's exit codes",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "Pacemaker takes any other code, and death by a signal, for a generic error. It \
                  usually means that the code of the last command leaked out. The degraded codes \
                  190 and 191 belong to monitor: before 2.1.6, Pacemaker takes them from other \
                  actions for failures.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.judge_earlier_calls(|transcript, call| {
        if !call.is_ordinary || context.first_life_cycle.obstacle.is_some() || !ends_oddly(call) {
            return None;
        }
        let expected = "a code that OCF defines for this action";
        Some(Failure::wrong_result(transcript, call, expected))
    })
}

fn ends_oddly(call: &Call) -> bool {
    match call.code() {
        Some(Code::DEGRADED | Code::DEGRADED_PROMOTED) => {
            !call.action.is_monitor() && !call.pacemaker.has(ReleaseChange::DegradedAnywhere)
        }
        Some(code) => code.meaning().is_none(),
        None => matches!(call.execution.termination, Termination::Signalled(_)),
    }
}
