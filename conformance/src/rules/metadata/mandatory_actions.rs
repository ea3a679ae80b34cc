use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "mandatory-actions",
        level: Level::Must,
        summary: "the mandatory actions are advertised",
        source: "OCF 1.1, Resource Agent Actions",
        explanation: "A resource agent has start, stop, monitor and meta-data, and one with roles has both promote \
                      and demote. A fence agent has metadata, monitor and at least one of off and reboot. Tools \
                      configure only what is advertised.",
    },
    needs: &[],
    check: Check::AnyDocument(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut wanted = vec!["start", "stop", "monitor", "meta-data"];
    if metadata.is_fence_agent() {
        wanted = vec!["metadata", "monitor", if metadata.advertises("reboot") { "reboot" } else { "off" }];
    }
    for pair in [["promote", "demote"], ["migrate_to", "migrate_from"]] {
        if pair.iter().any(|action| metadata.advertises(action)) {
            wanted.extend(pair);
        }
    }
    let missing = wanted.into_iter().filter(|action| !metadata.advertises(action));
    missing.map(|action| metadata.actions_element().flaw(format!("the action {action} is not advertised"))).collect()
}
