use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-after-crash",
    level: Level::Must,
    summary: "stop succeeds after the service has died",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Every recovery begins with stop. If that fails because there is nothing to signal, a crash costs the \
                  whole node.",
    needs: "stop-when-stopped stop-when-running monitor-sees-crash",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    // A monitor may tidy up, but the crash can also come just before the stop.
    let after_monitor = |state: State| {
        let mut case = lab.case(state.failed())?;
        case.call(Action::Monitor)?;
        case.shut_down().map(drop)
    };
    let at_once = lab
        .case(State::Failed)
        .and_then(|mut case| case.achieve(Op::Stop))
        .map(drop);
    NotPassed::gravest([
        lab.each(lab.survey.active_states(), after_monitor),
        lab.variation("unnoticed", at_once),
    ])
}
