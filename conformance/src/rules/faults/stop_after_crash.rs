use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "stop-after-crash",
        level: Level::Must,
        summary: "stop succeeds after the service has died",
        source: "OCF 1.1, Resource Agent Actions: stop",
        explanation: "Every recovery begins with stop. If that fails because there is nothing to signal, a crash \
                      costs the whole node.",
    },
    needs: &["stop-when-stopped", "stop-when-running", "monitor-sees-crash"],
    check: Check::Stress(check),
};

fn check(lab: &Lab) -> Judged {
    let judge = |(state, monitored): (State, bool)| {
        let mut case = lab.case(state.failed())?;
        // A monitor may tidy up, but the crash can also come just before the stop.
        if monitored {
            case.call(Move::Monitor(None))?;
            return case.shut_down().map(drop);
        }
        case.achieve(Op::Stop).map(drop)
    };
    let promoted = lab.active_states().contains(&State::Promoted).then_some((State::Promoted, true));
    lab.each([(State::Running, true), (State::Running, false)].into_iter().chain(promoted), judge)
}
