//! Whether all of the input was read, without which no other rule's pass means much.

use ocfkit_findings::{Finding, Level, RuleInfo, UnjudgedCause};
use ocfkit_source::document::Flaw;

use crate::context::Context;

pub const UNDERSTOOD: RuleInfo = RuleInfo {
    name: "input-understood",
    level: Level::Must,
    summary: "the input defines resources, and all that bears on the cluster was read",
    source: "ocfkit",
    explanation: "The other rules judge only what was read. This rule is not judged, and the verdict is incomplete, if \
                  the input has no resource, or has a part that ocfkit cannot read: an unknown XML element, a Puppet \
                  type such as pcmk_resource, or an exec that configures the cluster. It runs whatever --only says. \
                  To accept a verdict on the rest, leave it out with --skip.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    for flaw in &context.cib.unread {
        let mut reason = flaw.message.clone();
        if flaw.span != Flaw::NOWHERE {
            // No excerpt is shown, since secrets in what was not read are not known.
            let location = context.document.locate(&flaw.span);
            reason = format!(
                "{}:{}:{}: {reason}",
                location.file, location.line, location.column
            );
        }
        findings.push(UNDERSTOOD.unjudged(UnjudgedCause::Checker.because(reason)));
    }
    if context.cib.is_empty() {
        let reason = "no cluster resource was found in it";
        findings.push(UNDERSTOOD.unjudged(UnjudgedCause::Subject.because(reason)));
    }
}
