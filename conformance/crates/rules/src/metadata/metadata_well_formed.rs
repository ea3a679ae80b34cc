use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-well-formed",
    level: Level::Must,
    summary: "meta-data succeeds and prints a well-formed document",
    source: "OCF 1.1, Resource Agent Actions: meta-data",
    explanation: "Every tool learns an agent's parameters and actions from this call, which gets \
                  no parameters and must not need the service. If it fails, pcs and crmsh refuse \
                  to create the resource. Escape < and & in descriptions, and print nothing else \
                  to standard output. White space before the XML declaration is advice, since pcs \
                  and crmsh strip it. If an agent in a source tree lacks a library or an \
                  interpreter, this is a `should`, and the other rules are not judged.",
    builds_on: &[],
    check: Check::MetadataCall(check),
};

fn check(call: &MetadataCall) -> Vec<Flaw> {
    if let Some(failure) = &call.call_failure {
        return vec![Flaw::without_location(format!("meta-data {failure}"))];
    }
    if let Err(flaw) = &call.metadata {
        let mut flaw = flaw.clone();
        flaw.message = format!("the metadata cannot be read: {}", flaw.message);
        return vec![flaw];
    }
    match Metadata::late_declaration(&call.document.text) {
        Some(span) => {
            vec![Flaw::at(&span, "unexpected XML declaration after white space").tolerated()]
        }
        None => Vec::new(),
    }
}
