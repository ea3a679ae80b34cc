//! Whether all of the input was read, without which no other rule's pass means much.

use ocfkit_findings::{Finding, Level, RuleInfo, UnjudgedCause};
use ocfkit_source::document::Flaw;

use crate::input::Input;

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

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    for flaw in &input.cib.unread {
        let mut reason = flaw.message.clone();
        if flaw.span != Flaw::NOWHERE {
            // No excerpt is shown, since secrets in what was not read are not known.
            let place = input.document.place(&flaw.span);
            reason = format!("{}:{}:{}: {reason}", place.file, place.line, place.column);
        }
        results.push(UNDERSTOOD.unjudged(UnjudgedCause::Checker.because(reason)));
    }
    if input.cib.is_empty() {
        results.push(
            UNDERSTOOD
                .unjudged(UnjudgedCause::Subject.because("no cluster resource was found in it")),
        );
    }
}
