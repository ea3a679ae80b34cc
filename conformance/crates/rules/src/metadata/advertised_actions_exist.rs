use std::collections::BTreeSet;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "advertised-actions-exist",
    level: Level::Should,
    summary: "every advertised action is implemented",
    source: "Good practice",
    explanation: "Tools configure what is advertised, and the cluster then gets a failure. \
                  Actions that OCF does not define are called only in the sandbox.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut actions: BTreeSet<&Action> = context
        .agent
        .metadata
        .actions
        .iter()
        .map(|action| &action.name)
        .collect();
    // Other rules cannot miss the absence of these.
    actions.retain(|action| {
        action.op().is_none() && !matches!(action, Action::Monitor | Action::MetaData)
    });
    // Nobody knows what an agent's own action does to the host.
    if !context.agent.is_sandboxed() {
        actions.retain(|action| !is_custom(action));
    }
    let actions = context
        .options
        .known_ids
        .within_budget(actions, |action| action.name());
    context.for_each(actions, |action| judge(context, action))
}

fn is_custom(action: &Action) -> bool {
    matches!(action, Action::Other(_))
}

fn judge(context: &RuleContext, action: &Action) -> RuleResult {
    let mut case = context.case_with_short_waits(State::Running)?;
    if is_custom(action) {
        case.instance.is_ordinary = false;
    }
    // One that takes its time is implemented.
    let Some(call) = case.try_call(action.clone())? else {
        return Ok(());
    };
    if !call.gave(Code::UNIMPLEMENTED) {
        return Ok(());
    }
    let message = format!("{action} is advertised, but gave {}", call.result());
    let failure = case.wrong_result(&call, "any other code");
    Err(failure.with_message(message).into())
}
