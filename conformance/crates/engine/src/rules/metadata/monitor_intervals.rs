use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "monitor-intervals-differ",
    level: Level::Should,
    summary: "no two monitors share an interval",
    source: "Pacemaker Explained, Resource Operations",
    explanation: "Pacemaker tells operations apart by name and interval alone, so only one of two such monitors can be \
                  configured. Give each role and depth an interval of its own.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut seen = std::collections::HashSet::new();
    let repeated = |monitor: &ocfkit_ocf::metadata::AdvertisedAction| {
        let interval = duration::show(
            monitor
                .interval
                .filter(|interval| !seen.insert(*interval))?,
        );
        Some(monitor.element.flaw_at(
            "interval",
            format!("two monitors have the interval {interval}"),
        ))
    };
    metadata.monitors().filter_map(repeated).collect()
}
