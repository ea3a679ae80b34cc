use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "reload-keeps-state",
        level: Level::Must,
        summary: "reload and reload-agent succeed and keep the role",
        source: "OCF 1.1, Resource Agent Actions: reload, reload-agent",
        explanation: "Pacemaker takes a reload for a start that changed nothing else. On a stopped resource, to which \
                      it sends neither, any answer passes.",
    },
    needs: &["start-when-stopped", "advertised-actions-exist"],
    check: Check::LifeCycle(check),
};

fn check(lab: &Lab) -> Judged {
    lab.each(["reload", "reload-agent"], |action| {
        lab.need_action(action)?;
        lab.case(State::Stopped)?.call(Move::Action(action.into()))?;
        let mut case = lab.case(State::Stopped)?;
        for state in lab.active_states() {
            case.reach(state)?;
            let call = case.call(Move::Action(action.into()))?;
            if call.gave(Code::UNIMPLEMENTED) {
                return Err(Halt::Skipped(format!("{action} is not implemented")));
            } else if !call.succeeded() {
                return Err(case.wrong(&call, Code::SUCCESS.to_string()).into());
            }
            case.confirm(&call, state)?;
        }
        Ok(())
    })
}
