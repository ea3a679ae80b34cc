use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-version",
    level: Level::Must,
    summary: "<version> names a version of the OCF standard",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "The <version> element is the version of the standard, 1.0 or 1.1. The agent's \
                  own version belongs in the version attribute of <resource-agent>. pcs refuses \
                  any other value. It takes a document without the element for 1.0, so that is \
                  advice.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let Some(element) = metadata.root.child("version") else {
        let message = "there is no <version> to say which OCF version the agent follows";
        return vec![metadata.root.flaw(message).tolerated()];
    };
    match element.text.trim() {
        "1.0" | "1.1" => Vec::new(),
        other => vec![element.flaw(format!("{other:?} is no version of OCF; write 1.0 or 1.1"))],
    }
}
