use crate::prelude::*;
use crate::support::twins::{Twin, naming_parameters};
use crate::varied_input::instances_independent;

pub static RULE: Rule = Rule {
    name: "near-twins",
    level: Level::Should,
    summary: "a resource is not taken for another whose value holds its own",
    source: "Good practice",
    explanation: "A search for 192.0.2.10 also finds 192.0.2.100, and one for port 80 finds 8080, \
                  unless it matches whole fields. For each required or unique parameter, the agent \
                  starts a second resource with such a value, and the first must then lead its \
                  life as if alone. This is reported only if it does so beside a value that is \
                  not alike.",
    builds_on: &[&instances_independent::RULE],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut twins = Vec::new();
    for (parameter, value) in naming_parameters(context) {
        twins.extend(Twin::near(context.agent, parameter, value));
    }
    if twins.is_empty() {
        return NotPassed::inapplicable("no parameter says which resource is meant");
    }
    context.need_sandbox()?;
    context.for_each(&twins, |twin| judge(context, twin))
}

fn judge(context: &RuleContext, twin: &Twin) -> RuleResult {
    let result = twin.expect_independence(context);
    let Err(NotPassed::Failed(_)) = result else {
        return result;
    };
    let name = &twin.parameter.name;
    let own_value = context.agent.given_value(name).unwrap_or_default();
    if Twin::far(twin.parameter, own_value)
        .expect_independence(context)
        .is_err()
    {
        return NotPassed::inapplicable(format!("{name} alone does not tell two resources apart"));
    }
    result.in_circumstances(&format!(
        "with {name}={own_value}, beside a resource with {name}={}",
        twin.value
    ))
}
