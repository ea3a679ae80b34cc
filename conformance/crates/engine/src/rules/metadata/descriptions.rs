use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "descriptions",
    level: Level::Advice,
    summary: "no short description is empty",
    source: "Good practice",
    explanation: "Tools show the short description in their lists and forms.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let owners = [("the agent", &metadata.root)].into_iter().chain(
        metadata
            .parameters
            .iter()
            .map(|parameter| (parameter.name.as_str(), &parameter.element)),
    );
    let empty = |(name, element): (&str, &ocfkit_source::xml::Element)| {
        let short = element
            .child("shortdesc")
            .filter(|short| short.text.trim().is_empty() && short.children.is_empty())?;
        Some(short.flaw(format!("the short description of {name} is empty")))
    };
    owners.filter_map(empty).collect()
}
