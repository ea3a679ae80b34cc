use crate::life_cycle::probe_when_stopped;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "probe-without-dependencies",
    level: Level::Must,
    summary: "a probe copes with absent programs, configuration and storage",
    source: "OCF 1.1, Resource Agent Actions: monitor; Pacemaker's scheduler",
    explanation: "Pacemaker probes nodes that are never meant to run the resource, and probes \
                  before storage is mounted. 7 is the best answer; 5 and 2 pass. 6 stops the \
                  resource everywhere, and is reported as must. Other errors show as failures on \
                  every passive node, and are reported as should.",
    builds_on: &[&probe_when_stopped::RULE],
    check: Check::StressWhileStopped(check),
};

fn check(context: &RuleContext) -> RuleResult {
    mistakes::judge_each(context, mistakes::absent_paths(context), |case, _| {
        let probe = case.call(Step::Probe)?;
        if probe.gave(Code::NOT_RUNNING) || probe.code().is_some_and(Code::masks_probe) {
            return Ok(());
        }
        let is_grave = probe.gave(Code::CONFIGURED) || probe.reported_state().is_some();
        let failure = case.wrong_result(&probe, "7 (not running) or 5 (not installed)");
        Err(failure.lowered_if(!is_grave, Level::Should).into())
    })
}
