use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "required-has-no-default",
    level: Level::Should,
    summary: "a required parameter has no default",
    source: "Good practice",
    explanation: "pcs and crmsh refuse a configuration that leaves out a required parameter, so \
                  its default can never apply. Drop the default, or make the parameter optional.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for parameter in &metadata.parameters {
        if parameter.required && parameter.default.is_some() {
            let message = format!("{} is required, yet has a default", parameter.name);
            flaws.push(parameter.element.flaw_at("required", message));
        }
    }
    flaws
}
