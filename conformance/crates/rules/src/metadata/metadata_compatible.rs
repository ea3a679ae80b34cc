use ocfkit_findings::DeclaredParameter;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-compatible",
    level: Level::Must,
    summary: "configurations that fit the baseline's metadata still fit",
    source: "Deployed configurations",
    explanation: "With --baseline, the metadata is compared with what the earlier report \
                  recorded. A removed or newly required parameter, a changed default or type, a \
                  removed choice and a dropped action each break or silently change clusters that \
                  already use the agent. Deprecate a parameter instead of removing it.",
    builds_on: &[],
    check: Check::SuccessfulMetadataCall(check),
};

fn check(call: &MetadataCall) -> RuleResult<Vec<Flaw>> {
    let (Some(before), Some(now), Some(metadata)) = (
        &call.baseline_interface,
        call.interface(),
        call.usable_metadata(),
    ) else {
        return NotPassed::inapplicable("there is no baseline to compare with");
    };
    let mut flaws = Vec::new();
    let parameters_element = metadata.root.child("parameters").unwrap_or(&metadata.root);
    for name in before.parameters.keys() {
        if !now.parameters.contains_key(name) {
            let flaw = parameters_element.flaw(format!("the parameter {name} was removed"));
            flaws.push(flaw.with_name(name).with_name("removed"));
        }
    }
    for parameter in &metadata.parameters {
        let name = &parameter.name;
        let new = &now.parameters[name];
        let old = before.parameters.get(name);
        if new.required && !old.is_some_and(|old| old.required) {
            let message = format!("the parameter {name} is newly required");
            flaws.push(
                parameter
                    .element
                    .flaw_at("required", message)
                    .with_name("required"),
            );
        }
        if let Some(old) = old {
            flaws.extend(changes_of_content(parameter, old, new));
        }
    }
    for action in &before.actions {
        if !now.actions.contains(action) {
            let flaw = metadata
                .actions_element()
                .flaw(format!("the action {action} was dropped"));
            flaws.push(flaw.with_name(action).with_name("dropped"));
        }
    }
    Ok(flaws)
}

fn changes_of_content(
    parameter: &Parameter,
    old: &DeclaredParameter,
    new: &DeclaredParameter,
) -> Vec<Flaw> {
    let name = &parameter.name;
    let content = parameter
        .element
        .child("content")
        .unwrap_or(&parameter.element);
    let mut flaws = Vec::new();
    if old.value_type != new.value_type {
        let message = format!(
            "the type of {name} changed from {} to {}",
            old.value_type, new.value_type
        );
        flaws.push(content.flaw_at("type", message).with_name("type"));
    }
    let is_only_respelled = new.value_type == ParameterType::Boolean
        && as_boolean(old).is_some()
        && as_boolean(old) == as_boolean(new);
    if old.default != new.default && !old.required && !is_only_respelled {
        let message = format!(
            "the default of {name} changed from {} to {}",
            describe_default(old),
            describe_default(new)
        );
        flaws.push(content.flaw_at("default", message).with_name("default"));
    }
    if new.value_type == ParameterType::Select {
        for option in old
            .options
            .iter()
            .filter(|option| !new.options.contains(option))
        {
            let message = format!("the choice {option:?} of {name} was removed");
            flaws.push(content.flaw(message).with_name(option));
        }
    }
    flaws
}

fn as_boolean(parameter: &DeclaredParameter) -> Option<bool> {
    ocfkit_ocf::parse_boolean(parameter.default.as_ref()?)
}

fn describe_default(parameter: &DeclaredParameter) -> String {
    match &parameter.default {
        Some(default) => format!("{default:?}"),
        None => "none".into(),
    }
}
