use crate::life_cycle::start_when_stopped;
use crate::metadata::advertised_actions_exist;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "reload-keeps-state",
    level: Level::Must,
    summary: "reload and reload-agent succeed and keep the role",
    source: "OCF 1.1, Resource Agent Actions: reload, reload-agent",
    explanation: "Pacemaker takes a reload for a start that changed nothing else. On a stopped \
                  resource, to which it sends neither, any answer passes.",
    builds_on: &[&start_when_stopped::RULE, &advertised_actions_exist::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.for_each([Action::Reload, Action::ReloadAgent], |action| {
        context.need_action(&action)?;
        // Any result will do for a stopped resource, but the matrix and the rules about every call
        // get to see it.
        context.case(State::Stopped)?.call(action.clone())?;

        for state in context.first_life_cycle.active_states() {
            let mut case = context.case(state)?;
            let call = case.call(action.clone())?;
            if call.gave(Code::UNIMPLEMENTED) {
                return NotPassed::blocked(&action, format!("{action} is not implemented"));
            }
            if !call.succeeded() {
                return Err(case.wrong_result(&call, Code::SUCCESS).into());
            }
            case.expect_state_after(&call, state)?;
        }
        Ok(())
    })
}
