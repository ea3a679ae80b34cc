use crate::life_cycle::validate_accepts_good;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "validate-level-0",
    level: Level::Advice,
    summary: "validate-all at level 0 does not look at the host",
    source: "OCF 1.1, Check Levels",
    explanation: "Tools use level 0 to check parameters on a machine that will never run the \
                  resource.",
    builds_on: &[&validate_accepts_good::RULE],
    check: Check::StressWhileStopped(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_action(&Action::ValidateAll)?;
    if !context.agent.metadata.is_ocf_1_1() {
        return NotPassed::inapplicable("OCF 1.0 has no levels for validate-all");
    }
    let result = mistakes::judge_each(context, mistakes::absent_paths(context), |case, _| {
        case.expect_success(Step::Validate(Some(0)))?;
        Ok(())
    });
    let consequence =
        "the parameters cannot be checked on a machine that lacks the software or the storage";
    result.map_failures(|failure| failure.with_consequence(consequence))
}
