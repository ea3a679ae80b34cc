use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "advertised-actions-exist",
    level: Level::Should,
    summary: "every advertised action is implemented",
    source: "Good practice",
    explanation: "Tools configure what is advertised, and the cluster then gets a failure. Actions that OCF does not \
                  define are called only in the sandbox.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let advertised: std::collections::BTreeSet<&Action> =
        lab.metadata.actions.iter().map(|it| &it.name).collect();
    let is_custom = |action: &Action| matches!(action, Action::Other(_));
    // Other rules cannot miss the absence of these.
    let is_essential = |action: &Action| {
        action.op().is_some() || matches!(action, Action::Monitor | Action::MetaData)
    };
    let callable = advertised
        .into_iter()
        .filter(|it| !is_essential(it) && (!is_custom(it) || lab.is_confined()));
    lab.each(
        lab.options
            .named
            .within_budget(callable, |action| action.name()),
        |action| {
            let mut case = lab.troubled_case(State::Running)?;
            case.instance.ordinary &= !is_custom(action);
            // One that takes its time is implemented.
            let Some(call) = case
                .try_call(action.clone().into())?
                .filter(|call| call.gave(Code::UNIMPLEMENTED))
            else {
                return Ok(());
            };
            Err(case
                .wrong(&call, "any other code")
                .saying(format!(
                    "{action} is advertised, but gave {}",
                    call.result()
                ))
                .into())
        },
    )
}
