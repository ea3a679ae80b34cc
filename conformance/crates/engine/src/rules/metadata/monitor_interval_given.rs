use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "monitor-has-interval",
    level: Level::Advice,
    summary: "each monitor suggests an interval",
    source: "Good practice",
    explanation: "Without one, each tool falls back on a default of its own, and a monitor for a deeper check may \
                  never be configured.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let bare = metadata
        .monitors()
        .filter(|monitor| monitor.element.get("interval").is_none());
    let message = |depth: u32| format!("the monitor at depth {depth} suggests no interval");
    bare.map(|monitor| {
        monitor
            .element
            .flaw(message(monitor.depth))
            .about(monitor.depth)
    })
    .collect()
}
