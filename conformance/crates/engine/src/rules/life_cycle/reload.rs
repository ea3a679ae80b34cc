use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "reload-keeps-state",
    level: Level::Must,
    summary: "reload and reload-agent succeed and keep the role",
    source: "OCF 1.1, Resource Agent Actions: reload, reload-agent",
    explanation: "Pacemaker takes a reload for a start that changed nothing else. On a stopped resource, to which it \
                  sends neither, any answer passes.",
    needs: "start-when-stopped advertised-actions-exist",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.each([Action::Reload, Action::ReloadAgent], |action| {
        lab.need_action(&action)?;
        lab.case(State::Stopped)?.call(action.clone())?;
        let mut case = lab.case(State::Stopped)?;
        for state in lab.survey.active_states() {
            case.reach(state)?;
            let call = case.call(action.clone())?;
            if call.gave(Code::UNIMPLEMENTED) {
                return NotPassed::blocked(&action, format!("{action} is not implemented"));
            } else if !call.succeeded() {
                return Err(case.wrong(&call, Code::SUCCESS.to_string()).into());
            }
            case.confirm(&call, state)?;
        }
        Ok(())
    })
}
