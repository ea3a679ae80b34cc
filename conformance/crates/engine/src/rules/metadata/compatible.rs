use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "metadata-compatible",
    level: Level::Must,
    summary: "configurations that fit the baseline's metadata still fit",
    source: "Deployed configurations",
    explanation: "With --baseline, the metadata is compared with what the earlier report recorded. A removed or newly \
                  required parameter, a changed default or type, a removed choice and a dropped action each break or \
                  silently change clusters that already use the agent. Deprecate a parameter instead of removing it.",
    needs: "",
    check: Check::Description(check),
};

fn check(description: &MetadataCall) -> RuleResult<Vec<Flaw>> {
    let (Some(before), Some(now), Some(metadata)) = (
        &description.earlier,
        description.interface(),
        description.usable(),
    ) else {
        return NotPassed::inapplicable("there is no baseline to compare with");
    };
    let list = metadata.root.child("parameters").unwrap_or(&metadata.root);
    let removed = before
        .parameters
        .keys()
        .filter(|name| !now.parameters.contains_key(*name));
    let mut flaws: Vec<Flaw> = removed
        .map(|name| {
            list.flaw(format!("the parameter {name} was removed"))
                .about(name)
                .about("removed")
        })
        .collect();
    for parameter in &metadata.parameters {
        let name = &parameter.name;
        let new = &now.parameters[&parameter.name];
        let old = before.parameters.get(&parameter.name);
        if new.required && !old.is_some_and(|old| old.required) {
            let message = format!("the parameter {name} is newly required");
            flaws.push(
                parameter
                    .element
                    .flaw_at("required", message)
                    .about("required"),
            );
        }
        let Some(old) = old else { continue };
        let content = parameter
            .element
            .child("content")
            .unwrap_or(&parameter.element);
        if old.kind != new.kind {
            let message = format!(
                "the type of {name} changed from {} to {}",
                old.kind, new.kind
            );
            flaws.push(content.flaw_at("type", message).about("type"));
        }
        let meaning = |default: &Option<String>| {
            default
                .as_deref()
                .and_then(ocfkit_ocf::boolean)
                .filter(|_| new.kind == "boolean")
        };
        if old.default != new.default
            && !old.required
            && (meaning(&old.default).is_none() || meaning(&old.default) != meaning(&new.default))
        {
            let [old, new] = [old, new].map(|declared| {
                declared
                    .default
                    .as_ref()
                    .map_or("none".into(), |default| format!("{default:?}"))
            });
            let message = format!("the default of {name} changed from {old} to {new}");
            flaws.push(content.flaw_at("default", message).about("default"));
        }
        for option in old
            .options
            .iter()
            .filter(|option| new.kind == "select" && !new.options.contains(option))
        {
            flaws.push(
                content
                    .flaw(format!("the choice {option:?} of {name} was removed"))
                    .about(option),
            );
        }
    }
    let dropped = before
        .actions
        .iter()
        .filter(|action| !now.actions.contains(action));
    flaws.extend(dropped.map(|action| {
        metadata
            .actions_element()
            .flaw(format!("the action {action} was dropped"))
            .about(action)
            .about("dropped")
    }));
    Ok(flaws)
}
