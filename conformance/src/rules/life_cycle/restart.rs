use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "start-after-stop",
        level: Level::Must,
        summary: "a resource that was stopped starts again",
        source: "OCF 1.1, Resource Agent Actions: start",
        explanation: "A restart in place is Pacemaker's usual recovery. Locks, sockets and state that stop leaves \
                      behind must not be in the way, nor bring an instance back promoted.",
    },
    needs: &["start-when-stopped", "stop-when-running", "stop-leaves-nothing", "promote-when-running"],
    check: Check::LifeCycle(check),
};

fn check(lab: &Lab) -> Judged {
    lab.each(lab.active_states(), |state| {
        let mut case = lab.case(state)?;
        case.shut_down().map_err(|_| Halt::Skipped("the resource cannot be stopped".into()))?;
        let again = case.achieve(Op::Start).map(drop);
        again.map_err(|halt| halt.amend(|failure| failure.given(&format!("after a {state} resource was stopped"))))
    })
}
