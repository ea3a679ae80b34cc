use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "monitor-sees-crash",
        level: Level::Must,
        summary: "monitor notices that the service has died",
        source: "OCF 1.1, Resource Agent Actions: monitor",
        explanation: "A pid file or a state file outlives the process. Look at the service itself. Both 7 and an \
                      error pass.",
    },
    needs: &[],
    check: Check::Stress(check),
};

fn check(lab: &Lab) -> Judged {
    lab.each(lab.active_states(), |state| {
        let mut case = lab.case(state.failed())?;
        for made in [Move::Monitor(None), Move::Probe] {
            let call = case.call(made)?;
            if call.reports().is_some_and(|reported| reported != State::Stopped) {
                return Err(case
                    .wrong(&call, "7 (not running), or an error")
                    .causing("Pacemaker does nothing, while the service is down")
                    .into());
            }
        }
        Ok(())
    })
}
