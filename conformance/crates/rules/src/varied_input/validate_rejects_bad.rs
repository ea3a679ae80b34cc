use crate::life_cycle::validate_accepts_good;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "validate-rejects-bad",
    level: Level::Advice,
    summary: "validate-all rejects a missing required parameter and a value of the wrong type",
    source: "OCF 1.1, Resource Agent Actions: validate-all",
    explanation: "Otherwise the mistake shows only when the resource starts, or at the next \
                  failover. If the parameter is not needed after all, its required flag or its \
                  name in the metadata is wrong.",
    builds_on: &[&validate_accepts_good::RULE],
    check: Check::StressWhileStopped(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_action(&Action::ValidateAll)?;
    mistakes::judge_each(
        context,
        mistakes::wrong_configurations(context),
        |case, _| {
            let call = case.call(Action::ValidateAll)?;
            if call.succeeded() && case.call(Step::Validate(Some(10)))?.succeeded() {
                let failure = case.wrong_result(&call, Code::CONFIGURED);
                return Err(failure.with_message("validate-all succeeded").into());
            }
            Ok(())
        },
    )
}
