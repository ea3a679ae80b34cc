use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "metadata-version",
    level: Level::Must,
    summary: "<version> names a version of the OCF standard",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "The <version> element is the version of the standard, 1.0 or 1.1. The agent's own version belongs in \
                  the version attribute of <resource-agent>. pcs refuses any other value. It takes a document \
                  without the element for 1.0, so that is advice.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    match metadata.root.child("version") {
        None => {
            vec![
                metadata
                    .root
                    .flaw("there is no <version> to say which OCF version the agent follows")
                    .tolerated(),
            ]
        }
        Some(version) if matches!(version.text.trim(), "1.0" | "1.1") => Vec::new(),
        Some(version) => {
            vec![version.flaw(format!(
                "{:?} is no version of OCF; write 1.0 or 1.1",
                version.text.trim()
            ))]
        }
    }
}
