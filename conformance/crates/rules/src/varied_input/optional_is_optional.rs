use crate::life_cycle::validate_accepts_good;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "optional-is-optional",
    level: Level::Should,
    summary: "a parameter that is not marked required can be left out",
    source: "Good practice",
    explanation: "Tools accept a configuration without it, and the resource then stops on every \
                  node. Parameters of which one or another is needed are not reported if another \
                  is left to supply.",
    builds_on: &[&validate_accepts_good::RULE],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let agent = context.agent;
    let without_default: Vec<&Parameter> = agent
        .metadata
        .parameters
        .iter()
        .filter(|parameter| !parameter.required && parameter.default.is_none())
        .collect();
    let mut given = without_default.clone();
    given.retain(|parameter| agent.is_given(parameter));

    let others = omissions_of_other_options(context, &given);
    let experiments = given
        .iter()
        .map(|parameter| mistakes::omission(parameter).steps(others.clone()))
        .collect();
    let action = if agent.metadata.advertises(&Action::ValidateAll) {
        Action::ValidateAll
    } else {
        Action::Start
    };
    mistakes::judge_each(context, experiments, |case, experiment| {
        let call = case.call(action.clone())?;
        let output = call.output().to_lowercase();
        // An agent may need one of several optional parameters, and say so.
        let names_alternative = without_default.iter().any(|other| {
            let is_this_one = experiment.varied_parameter() == Some(&other.name);
            let is_set = case.instance.parameters.contains_key(&other.name);
            !is_this_one && !is_set && output.contains(&other.name.to_lowercase())
        });
        if call.gave(Code::CONFIGURED) && !names_alternative {
            let expected = "success, or required=\"1\" in the metadata";
            return Err(case.wrong_result(&call, expected).into());
        }
        Ok(())
    })
}

/// Another optional parameter may be what makes one necessary, so all go that are no paths.
fn omissions_of_other_options(
    context: &RuleContext,
    given_without_default: &[&Parameter],
) -> Vec<Step> {
    let mut steps = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        let is_string = parameter.value_type == ParameterType::String;
        if !parameter.required && !is_string && context.agent.is_given(parameter) {
            steps.push(Step::Unset(parameter.name.clone()));
        }
    }
    for parameter in given_without_default {
        if context
            .first_life_cycle
            .path_parameter(&parameter.name)
            .is_none()
        {
            steps.push(Step::Unset(parameter.name.clone()));
        }
    }
    steps
}
