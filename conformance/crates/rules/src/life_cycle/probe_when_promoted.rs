use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "probe-when-promoted",
    level: Level::Must,
    summary: "a probe reports the promoted role",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "A probe carries no role, and may carry another instance number than the one \
                  that was promoted. If it hides the role, Pacemaker promotes a second instance.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Promoted)?;
    case.expect_report(Step::Probe, State::Promoted)?;
    case.record_unrepeatable("Pacemaker gives the instance another number");
    case.instance.clone_number = 1;
    case.expect_report(Step::Probe, State::Promoted)
        .in_circumstances("under another instance number")?;
    Ok(())
}
