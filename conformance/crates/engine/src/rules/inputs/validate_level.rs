use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "validate-level-0",
    level: Level::Advice,
    summary: "validate-all at level 0 does not look at the host",
    source: "OCF 1.1, Check Levels",
    explanation: "Tools use level 0 to check parameters on a machine that will never run the resource.",
    needs: "validate-accepts-good",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_action(&Action::ValidateAll)?;
    if !lab.metadata.is_ocf_1_1() {
        return NotPassed::inapplicable("OCF 1.0 has no levels for validate-all");
    }
    let cost =
        "the parameters cannot be checked on a machine that lacks the software or the storage";
    lab.with_each(lab.absences(), |case, _| {
        case.succeed(Step::Validate(Some(0))).map(drop)
    })
    .amend(|failure| failure.causing(cost))
}
