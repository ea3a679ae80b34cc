use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "default-fits-type",
    level: Level::Should,
    summary: "each default is of its parameter's type",
    source: "Good practice",
    explanation: "People and tools copy the documented default into configurations. If it is not \
                  of the declared type, tools that check types reject it. Either the type or the \
                  default is wrong.",
    builds_on: &[],
    check: Check::AnyMetadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    metadata.parameters.iter().filter_map(find_misfit).collect()
}

fn find_misfit(parameter: &Parameter) -> Option<Flaw> {
    let default = parameter.default.as_ref()?;
    let wanted = parameter.type_mismatch(default)?;
    let content = parameter.element.child("content")?;
    let message = format!(
        "the default {default:?} of {} is not {wanted}",
        parameter.name
    );
    Some(content.flaw_at("default", message))
}
