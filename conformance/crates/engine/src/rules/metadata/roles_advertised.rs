use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "roles-advertised",
    level: Level::Should,
    summary: "an agent that can promote says so",
    source: "Good practice",
    explanation: "Tools take an agent for promotable only if it advertises promote and demote.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    if lab.metadata.has_roles() {
        return Ok(());
    }
    let mut case = lab.case(State::Running)?;
    case.disturb("the resource becomes a promotable clone");
    case.alter = Some(Box::new(|variables| {
        variables.add_clone(CloneMode::Promotable, 0, false)
    }));
    if case.call(Op::Promote)?.succeeded()
        && case.call(Step::Monitor(None))?.reports() == Some(State::Promoted)
    {
        return Err(case
            .failure(
                "promote works, but is not advertised",
                "promote and demote among the actions",
                "neither",
            )
            .into());
    }
    case.instance.state = State::Running;
    Ok(())
}
