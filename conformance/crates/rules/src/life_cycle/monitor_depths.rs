use std::collections::BTreeSet;

use crate::life_cycle::probe_when_stopped;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "monitor-depths",
    level: Level::Must,
    summary: "every advertised depth of monitor tells the same state",
    source: "OCF 1.1, Check Levels",
    explanation: "OCF_CHECK_LEVEL asks for a more thorough check. On a healthy resource it must \
                  give the same answer, or the degraded form of it. An error from a deeper check \
                  is reported as should, since it may need parameters that were not given.",
    builds_on: &[&probe_when_stopped::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut depths = BTreeSet::from([0]);
    depths.extend(
        context
            .agent
            .metadata
            .monitors()
            .map(|monitor| monitor.depth),
    );
    context.in_every_state(|case, state| {
        for &depth in &depths {
            let call = case.call(Step::Monitor(Some(depth)))?;
            if call.reported_state() != Some(state) {
                let may_lack_settings = depth > 0 && call.reported_state().is_none();
                let failure = case.wrong_result(&call, state.code());
                return Err(failure.lowered_if(may_lack_settings, Level::Should).into());
            }
        }
        Ok(())
    })
}
