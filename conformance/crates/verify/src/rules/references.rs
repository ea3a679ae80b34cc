//! What the reader of the configuration could not resolve or evaluate.

use ocfkit_findings::{Finding, Level, RuleInfo};

use crate::context::Context;

pub const REFERENCES: RuleInfo = RuleInfo {
    name: "references-resolve",
    level: Level::Must,
    summary: "everything that the configuration names exists",
    source: "Pacemaker Explained",
    explanation: "Pacemaker ignores a constraint on an unknown resource or node, or rejects the whole change. Parts \
                  that only a running cluster can evaluate, such as rules about time or transient attributes, are \
                  listed as skips of this rule.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    for flaw in &context.cib.mistakes {
        findings.push(context.fail(&REFERENCES, flaw.clone()));
    }
    for flaw in &context.cib.unevaluated {
        let mut skip = REFERENCES.skip(&flaw.message);
        skip.location = Some(context.document.locate(&flaw.span));
        findings.push(skip);
    }
}
