use crate::check::prelude::*;

pub const RULE: Rule = Rule {
    name: "metadata-well-formed",
    level: Level::Must,
    summary: "meta-data succeeds and prints a well-formed document",
    source: "OCF 1.1, Resource Agent Actions: meta-data",
    explanation: "Every tool learns an agent's parameters and actions from this call, which gets no parameters and \
                  must not need the service. If it fails, pcs and crmsh refuse to create the resource. Escape < and & \
                  in descriptions, and print nothing else to standard output.",
    needs: "",
    check: Check::Call(check),
};

fn check(description: &Description) -> Vec<Flaw> {
    match (&description.call_failure, &description.metadata) {
        (Some(failure), _) => vec![Flaw::general(format!("meta-data {failure}"))],
        (None, Err(flaw)) => {
            vec![Flaw { message: format!("the metadata cannot be read: {}", flaw.message), ..flaw.clone() }]
        }
        (None, Ok(_)) => Vec::new(),
    }
}
