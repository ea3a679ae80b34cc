use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "known-exit-codes",
    level: Level::Should,
    summary: "every action ends with one of OCF's exit codes",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "Pacemaker takes any other code, and death by a signal, for a generic error. It usually means that \
                  the code of the last command leaked out. The degraded codes 190 and 191 belong to monitor: before \
                  2.1.6, Pacemaker takes them from other actions for failures.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.watch(|transcript, call| {
        let odd = match call.outcome.ending {
            Termination::Exited(190 | 191) => {
                !call.action.observes()
                    && !call
                        .pacemaker
                        .has(ocfkit_ocf::ReleaseChange::DegradedAnywhere)
            }
            Termination::Exited(code) => Code(code).meaning().is_none(),
            Termination::Signalled(_) => true,
            _ => false,
        };
        (odd && call.ordinary && lab.survey.obstacle.is_none()).then(|| {
            Failure::wrong_result(transcript, call, "a code that OCF defines for this action")
        })
    })
}
