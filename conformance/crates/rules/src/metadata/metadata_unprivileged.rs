use ocfkit_findings::UnjudgedCause;
use ocfkit_source::document::TextOrigin;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-unprivileged",
    level: Level::Must,
    summary: "meta-data works without root",
    source: "OCF 1.1, Resource Agent Actions: meta-data",
    explanation: "Pacemaker's controller asks as the user hacluster, and so do people who list \
                  agents. Answer meta-data before any check of privileges, and without reading \
                  protected files.",
    builds_on: &[],
    check: Check::SuccessfulMetadataCall(check),
};

fn check(call: &MetadataCall) -> RuleResult<Vec<Flaw>> {
    if call.document.origin == TextOrigin::FileContent {
        return NotPassed::inapplicable("it is a file, not a program");
    }
    if !call.tried_unprivileged {
        let reason = "no ordinary user can run the agent here; that takes the sandbox, or a directory open to all";
        return Err(NotPassed::Unjudged(UnjudgedCause::Host.because(reason)));
    }
    match &call.unprivileged_failure {
        Some(trouble) => Ok(vec![Flaw::without_location(format!(
            "for an ordinary user, {trouble}"
        ))]),
        None => Ok(Vec::new()),
    }
}
