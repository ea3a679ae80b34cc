//! Experiments that make one mistake in a configuration, chosen from the agent's metadata.

use crate::prelude::*;

/// It begins with a digit, since some agents look no further.
const NONSENSE: &str = "1nonsense";

fn mistake(parameter: &str, how: &str, circumstances: String) -> Experiment {
    Experiment::new(
        Impact::AnyResult,
        format!("{parameter}:{how}"),
        circumstances,
    )
}

fn within_budget(context: &RuleContext, mistakes: Vec<Experiment>) -> Vec<Experiment> {
    context
        .options
        .known_ids
        .within_budget(mistakes, |mistake| {
            mistake.varied_parameter().unwrap_or_default()
        })
}

pub fn omission(parameter: &Parameter) -> Experiment {
    let name = &parameter.name;
    let kind = if parameter.required {
        "required"
    } else {
        "optional"
    };
    let circumstances = format!("without the {kind} parameter {name}");
    mistake(name, "omitted", circumstances).unset(name)
}

/// Each required parameter left out.
pub fn omitted_parameters(context: &RuleContext) -> Vec<Experiment> {
    let mut mistakes = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        if parameter.required && parameter.default.is_none() && context.agent.is_given(parameter) {
            mistakes.push(omission(parameter));
        }
    }
    within_budget(context, mistakes)
}

/// Text for each integer and each choice from a list.
pub fn nonsense_values(context: &RuleContext) -> Vec<Experiment> {
    let mut mistakes = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        if parameter.value_type == ParameterType::Boolean || parameter.is_deprecated() {
            continue;
        }
        if let Some(wanted) = parameter.type_mismatch(NONSENSE) {
            let name = &parameter.name;
            let circumstances = format!("with {name}={NONSENSE} where {wanted} is due");
            mistakes.push(mistake(name, "nonsense", circumstances).set(name, NONSENSE));
        }
    }
    within_budget(context, mistakes)
}

/// The mistakes that are wrong on every node.
pub fn wrong_configurations(context: &RuleContext) -> Vec<Experiment> {
    let mut mistakes = omitted_parameters(context);
    mistakes.extend(nonsense_values(context));
    mistakes
}

/// Each path leading nowhere, as on a node that lacks the software or the storage.
pub fn absent_paths(context: &RuleContext) -> Vec<Experiment> {
    let mut mistakes = Vec::new();
    for parameter in &context.first_life_cycle.paths {
        let name = &parameter.name;
        let what = if parameter.kind == PathKind::Program {
            "a program that is not installed"
        } else {
            "a path that is absent"
        };
        let circumstances = format!("with {name} naming {what}");
        let value = format!(
            "{DIR}/absent/{}{}",
            parameter.file_name(),
            parameter.arguments
        );
        mistakes.push(mistake(name, "absent", circumstances).set(name, value));
    }
    mistakes
}

/// Plays each mistake on a stopped resource, and lets `judge` go on from there.
pub fn judge_each(
    context: &RuleContext,
    mistakes: Vec<Experiment>,
    judge: impl Fn(&mut Case, &Experiment) -> RuleResult + Sync,
) -> RuleResult {
    if mistakes.is_empty() {
        return NotPassed::inapplicable("none of its parameters can be varied in this way");
    }
    context.need_sandbox()?;
    context.for_each(&mistakes, |mistake| {
        let mut case = context.play(mistake)?;
        judge(&mut case, mistake).caused_by(&mistake.circumstances)
    })
}
