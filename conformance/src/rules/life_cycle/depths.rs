use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "monitor-depths",
        level: Level::Must,
        summary: "every advertised depth of monitor tells the same state",
        source: "OCF 1.1, Check Levels",
        explanation: "OCF_CHECK_LEVEL asks for a more thorough check. On a healthy resource it must give the same answer, or \
            the degraded form of it.",
    },
    needs: &["probe-when-stopped"],
    check: Check::LifeCycle(check),
};

fn check(lab: &Lab) -> Judged {
    let depths: std::collections::BTreeSet<u32> = lab.metadata.monitors().map(|monitor| monitor.depth).chain([0]).collect();
    lab.in_every_state(|case, state| depths.iter().try_for_each(|&depth| case.observe(Move::Monitor(Some(depth)), state).map(drop)))
}
