use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "probe-when-stopped",
    level: Level::Must,
    summary: "a probe and a monitor report a stopped resource as not running",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "Pacemaker probes every node before it starts anything. A probe has no interval variable at all. Any \
                  answer but 7 shows a failure, or a second active copy.",
    needs: "",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Stopped)?;
    let probe = case
        .observe(Step::Probe, State::Stopped)
        .map(drop)
        .at("probe");
    let monitor = case
        .observe(Step::Monitor(None), State::Stopped)
        .map(drop)
        .at("monitor");
    NotPassed::gravest([probe, monitor])
}
