use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-with-bad-parameters",
    level: Level::Must,
    summary: "stop succeeds on a resource that bad parameters kept from starting",
    source: "OCF 1.1, Resource Agent Actions: stop; Pacemaker's scheduler",
    explanation: "A failed probe or start is followed by stop, with the same parameters. An agent that validates \
                  before every action turns one typing error into fenced nodes. Where the probe gives 2 or 5, \
                  Pacemaker 2.1.3 and later send no stop at first, so that is reported as should.",
    needs: "stop-when-stopped",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.with_each(
        [lab.omissions(), lab.nonsense(), lab.absences()]
            .into_iter()
            .flatten()
            .collect(),
        |case, _| {
            let masked = case
                .call(Step::Probe)?
                .code()
                .is_some_and(Code::masks_probe);
            case.instance.state = State::Stopped;
            case.succeed(Op::Stop)
                .map(drop)
                .amend(|failure| failure.only_if(masked, Level::Should))
        },
    )
}
