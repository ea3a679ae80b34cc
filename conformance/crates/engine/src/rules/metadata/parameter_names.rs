use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "parameter-declarations",
    level: Level::Should,
    summary: "each parameter is declared once, under a usable name, and refers only to what exists",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "Tools pick one of two declarations at random, and Pacemaker overwrites a parameter that has one of \
                  its own names. A list of choices needs at least one, and a replacement must be a parameter too.",
    needs: "",
    check: Check::AnyDocument(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for parameter in &metadata.parameters {
        let name = parameter.name.as_str();
        let problem = match () {
            () if !seen.insert(name) => "is declared twice",
            () if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == '=') => {
                "cannot be the name of a variable"
            }
            () if name.starts_with("CRM_meta_") || name == "crm_feature_set" => {
                "has a name that Pacemaker sets itself"
            }
            () if parameter.kind == "select" && parameter.options.is_empty() => {
                "is a choice without options"
            }
            () => continue,
        };
        flaws.push(
            parameter
                .element
                .flaw_at("name", format!("the parameter {name:?} {problem}"))
                .of_kind(problem),
        );
    }
    let deprecations = metadata
        .parameters
        .iter()
        .flat_map(|parameter| parameter.element.all("deprecated"));
    for replacement in deprecations.flat_map(|deprecated| deprecated.all("replaced-with")) {
        let unknown = replacement.get("name").filter(|name| !seen.contains(name));
        flaws.extend(unknown.map(|name| {
            replacement.flaw_at(
                "name",
                format!("the replacement {name:?} is not a parameter"),
            )
        }));
    }
    flaws
}
