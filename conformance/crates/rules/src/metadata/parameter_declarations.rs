use std::collections::HashSet;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "parameter-declarations",
    level: Level::Should,
    summary: "each parameter is declared once, under a usable name, and refers only to what exists",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "Tools pick one of two declarations at random, and Pacemaker overwrites a \
                  parameter that has one of its own names. A list of choices needs at least one, \
                  and a replacement must be a parameter too. A switch or a type cannot be unique.",
    builds_on: &[],
    check: Check::AnyMetadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut names = HashSet::new();
    for parameter in &metadata.parameters {
        let name = parameter.name.as_str();
        let problem = if names.insert(name) {
            find_problem(parameter)
        } else {
            Some("is declared twice")
        };
        if let Some(problem) = problem {
            let message = format!("the parameter {name:?} {problem}");
            flaws.push(
                parameter
                    .element
                    .flaw_at("name", message)
                    .with_kind(problem),
            );
        }
    }

    let deprecations = metadata
        .parameters
        .iter()
        .flat_map(|parameter| parameter.element.children_named("deprecated"));
    for replacement in
        deprecations.flat_map(|deprecation| deprecation.children_named("replaced-with"))
    {
        if let Some(name) = replacement.get("name")
            && !names.contains(name)
        {
            let message = format!("the replacement {name:?} is not a parameter");
            flaws.push(replacement.flaw_at("name", message));
        }
    }
    flaws
}

fn find_problem(parameter: &Parameter) -> Option<&'static str> {
    let name = &parameter.name;
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == '=') {
        Some("cannot be the name of a variable")
    } else if name.starts_with("CRM_meta_") || name == "crm_feature_set" {
        Some("has a name that Pacemaker sets itself")
    } else if parameter.value_type == ParameterType::Select && parameter.options.is_empty() {
        Some("is a choice without options")
    } else if parameter.is_unique_by_itself() && has_few_values(parameter) {
        Some("is marked unique, so pcs refuses a second resource with the same choice")
    } else {
        None
    }
}

fn has_few_values(parameter: &Parameter) -> bool {
    matches!(
        parameter.value_type,
        ParameterType::Boolean | ParameterType::Select
    ) || parameter.name.ends_with("type")
}
