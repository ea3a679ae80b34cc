use ocfkit_driver::Notifications;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "roles-advertised",
    level: Level::Should,
    summary: "an agent that can promote says so",
    source: "Good practice",
    explanation: "Tools take an agent for promotable only if it advertises promote and demote.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    if context.agent.metadata.has_roles() {
        return Ok(());
    }
    let mut case = context.case(State::Running)?;
    case.record_unrepeatable("the resource becomes a promotable clone");
    case.edit_environment = Some(Box::new(|environment| {
        environment.add_clone_variables(CloneMode::Promotable, 0, Notifications::Disabled)
    }));
    if case.call(Op::Promote)?.succeeded()
        && case.call(Action::Monitor)?.reported_state() == Some(State::Promoted)
    {
        let message = "promote works, but is not advertised";
        let expected = "promote and demote among the actions";
        return Err(case.failure(message, expected, "neither").into());
    }
    // Without a sandbox the case ends with a stop, which needs no demote.
    case.instance.state = State::Running;
    Ok(())
}
