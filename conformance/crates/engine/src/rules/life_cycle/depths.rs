use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "monitor-depths",
    level: Level::Must,
    summary: "every advertised depth of monitor tells the same state",
    source: "OCF 1.1, Check Levels",
    explanation: "OCF_CHECK_LEVEL asks for a more thorough check. On a healthy resource it must give the same answer, \
                  or the degraded form of it. An error from a deeper check is reported as should, since it may need \
                  parameters that were not given.",
    needs: "probe-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let depths: std::collections::BTreeSet<u32> = lab
        .metadata
        .monitors()
        .map(|monitor| monitor.depth)
        .chain([0])
        .collect();
    lab.in_every_state(|case, state| {
        for &depth in &depths {
            let call = case.call(Step::Monitor(Some(depth)))?;
            if call.reports() != Some(state) {
                let may_lack_settings = depth > 0 && call.reports().is_none();
                return Err(case
                    .wrong(&call, state.code().to_string())
                    .only_if(may_lack_settings, Level::Should)
                    .into());
            }
        }
        Ok(())
    })
}
