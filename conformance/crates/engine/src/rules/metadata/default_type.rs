use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "default-fits-type",
    level: Level::Should,
    summary: "each default is of its parameter's type",
    source: "Good practice",
    explanation: "People and tools copy the documented default into configurations. If it is not of the declared type, \
                  tools that check types reject it. Either the type or the default is wrong.",
    needs: "",
    check: Check::AnyDocument(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let misfit = |parameter: &Parameter| {
        let default = parameter.default.as_ref()?;
        let message = format!(
            "the default {default:?} of {} is not {}",
            parameter.name,
            parameter.misfit(default)?
        );
        Some(
            parameter
                .element
                .child("content")?
                .flaw_at("default", message),
        )
    };
    metadata.parameters.iter().filter_map(misfit).collect()
}
