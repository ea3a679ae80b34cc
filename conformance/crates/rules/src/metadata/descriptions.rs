use ocfkit_source::xml::Element;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "descriptions",
    level: Level::Advice,
    summary: "no short description is empty",
    source: "Good practice",
    explanation: "Tools show the short description in their lists and forms.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    flaws.extend(find_empty_description("the agent", &metadata.root));
    for parameter in &metadata.parameters {
        flaws.extend(find_empty_description(&parameter.name, &parameter.element));
    }
    flaws
}

fn find_empty_description(owner: &str, element: &Element) -> Option<Flaw> {
    let description = element.child("shortdesc")?;
    let is_empty = description.text.trim().is_empty() && description.children.is_empty();
    is_empty.then(|| description.flaw(format!("the short description of {owner} is empty")))
}
