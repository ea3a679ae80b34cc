use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "monitor-has-interval",
    level: Level::Advice,
    summary: "each monitor suggests an interval",
    source: "Good practice",
    explanation: "Without one, each tool falls back on a default of its own, and a monitor for a \
                  deeper check may never be configured.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for monitor in metadata.monitors() {
        if monitor.element.get("interval").is_none() {
            let message = format!(
                "the monitor at depth {} suggests no interval",
                monitor.depth
            );
            flaws.push(monitor.element.flaw(message).with_name(monitor.depth));
        }
    }
    flaws
}
