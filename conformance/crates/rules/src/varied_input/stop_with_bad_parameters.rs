use crate::life_cycle::stop_when_stopped;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "stop-with-bad-parameters",
    level: Level::Must,
    summary: "stop succeeds on a resource that bad parameters kept from starting",
    source: "OCF 1.1, Resource Agent Actions: stop; Pacemaker's scheduler",
    explanation: "A failed probe or start is followed by stop, with the same parameters. An agent \
                  that validates before every action turns one typing error into fenced nodes. \
                  Where the probe gives 2 or 5, Pacemaker 2.1.3 and later send no stop at first, \
                  so that is reported as should.",
    builds_on: &[&stop_when_stopped::RULE],
    check: Check::StressWhileStopped(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut experiments = mistakes::wrong_configurations(context);
    experiments.extend(mistakes::absent_paths(context));
    mistakes::judge_each(context, experiments, |case, _| {
        let probe = case.call(Step::Probe)?;
        // After such a probe, Pacemaker takes the resource as stopped and sends no stop.
        let is_stop_unlikely = probe.code().is_some_and(Code::masks_probe);
        case.instance.state = State::Stopped;
        case.expect_success(Op::Stop)
            .map_failures(|failure| failure.lowered_if(is_stop_unlikely, Level::Should))?;
        Ok(())
    })
}
