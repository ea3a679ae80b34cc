use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "validate-rejects-bad",
    level: Level::Should,
    summary: "validate-all rejects a missing required parameter and a value of the wrong type",
    source: "OCF 1.1, Resource Agent Actions: validate-all",
    explanation: "Otherwise the mistake shows only when the resource starts, or at the next failover. If the parameter \
                  is not needed after all, its required flag or its name in the metadata is wrong.",
    needs: "validate-accepts-good",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_action(&Action::ValidateAll)?;
    lab.with_each(
        lab.omissions().into_iter().chain(lab.nonsense()).collect(),
        |case, _| {
            let call = case.call(Step::Validate(None))?;
            if call.succeeded() && case.call(Step::Validate(Some(10)))?.succeeded() {
                return Err(case
                    .wrong(&call, Code::CONFIGURED.to_string())
                    .saying("validate-all succeeded")
                    .into());
            }
            Ok(())
        },
    )
}
