use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-after-stop",
    level: Level::Must,
    summary: "a resource that was stopped starts again",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "A restart in place is Pacemaker's usual recovery. Locks, sockets and state that stop leaves behind \
                  must not be in the way, nor bring an instance back promoted.",
    needs: "start-when-stopped stop-when-running stop-leaves-nothing promote-when-running",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.each(lab.survey.active_states(), |state| {
        let mut case = lab.case(state)?;
        case.arrange_shut_down()?;
        case.achieve(Op::Start)
            .map(drop)
            .given(&format!("after a {state} resource was stopped"))
    })
}
