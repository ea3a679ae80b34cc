use std::collections::HashSet;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "monitor-intervals-differ",
    level: Level::Should,
    summary: "no two monitors share an interval",
    source: "Pacemaker Explained, Resource Operations",
    explanation: "Pacemaker tells operations apart by name and interval alone, so only one of two \
                  such monitors can be configured. Give each role and depth an interval of its \
                  own.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut seen = HashSet::new();
    for monitor in metadata.monitors() {
        if let Some(interval) = monitor.interval
            && !seen.insert(interval)
        {
            let message = format!(
                "two monitors have the interval {}",
                duration::format(interval)
            );
            flaws.push(monitor.element.flaw_at("interval", message));
        }
    }
    flaws
}
