use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "cluster-tools-fail",
    level: Level::Should,
    summary: "monitor and stop cope with cluster tools that fail",
    source: "Good practice",
    explanation: "The attribute daemon can be busy or restarting. A score that cannot be written is no reason to call \
                  the service stopped, nor to fail a stop and have the node fenced.",
    needs: "stop-when-running stop-leaves-nothing",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    if lab.survey.calls().all(|call| call.tool_calls.is_empty()) {
        return NotPassed::inapplicable("it calls no cluster tool");
    }
    let mut case = lab.case(State::Running)?;
    case.fault(Fault::BreakTools)?;
    let mut cope = || -> RuleResult {
        let monitor = case.call(Step::Monitor(None))?;
        if monitor.gave(Code::NOT_RUNNING) {
            return Err(case.wrong(&monitor, "0, or an error").into());
        }
        let stop = case.succeed(Op::Stop)?;
        case.fault(Fault::MendTools)?;
        case.confirm(&stop, State::Stopped)
    };
    cope().because("while the cluster tools failed")
}
