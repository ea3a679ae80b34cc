use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "probe-when-promoted",
    level: Level::Must,
    summary: "a probe reports the promoted role",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "A probe carries no role, and may carry another instance number than the one that was promoted. If it \
                  hides the role, Pacemaker promotes a second instance.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Promoted)?;
    case.observe(Step::Probe, State::Promoted)?;
    case.disturb("Pacemaker gives the instance another number");
    case.instance.clone_number = 1;
    case.observe(Step::Probe, State::Promoted)
        .map(drop)
        .given("under another instance number")
}
