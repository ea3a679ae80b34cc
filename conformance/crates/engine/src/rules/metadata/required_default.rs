use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "required-has-no-default",
    level: Level::Should,
    summary: "a required parameter has no default",
    source: "Good practice",
    explanation: "pcs and crmsh refuse a configuration that leaves out a required parameter, so its default can never \
                  apply. Drop the default, or make the parameter optional.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let both = metadata
        .parameters
        .iter()
        .filter(|parameter| parameter.required && parameter.default.is_some());
    both.map(|parameter| {
        parameter.element.flaw_at(
            "required",
            format!("{} is required, yet has a default", parameter.name),
        )
    })
    .collect()
}
