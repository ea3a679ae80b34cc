use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "probe-when-stopped",
    level: Level::Must,
    summary: "a probe and a monitor report a stopped resource as not running",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "Pacemaker probes every node before it starts anything. A probe has no interval \
                  variable at all. Any answer but 7 shows a failure, or a second active copy.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Stopped)?;
    let probe = expect_stopped(&mut case, Action::Probe).at_site("probe");
    let monitor = expect_stopped(&mut case, Action::Monitor).at_site("monitor");
    combine([probe, monitor])
}

fn expect_stopped(case: &mut Case, action: Action) -> RuleResult {
    case.expect_report(action, State::Stopped)?;
    Ok(())
}
