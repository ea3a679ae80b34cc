use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "mandatory-actions",
    level: Level::Should,
    summary: "the mandatory actions are advertised",
    source: "OCF 1.1, Resource Agent Actions",
    explanation: "A resource agent has start, stop, monitor and meta-data, and one with roles has both promote and \
                  demote. A fence agent has metadata, monitor and at least one of off and reboot. pcs and crmsh take \
                  an agent that advertises less, but they configure only what is advertised.",
    needs: "",
    check: Check::AnyDocument(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    use Action::*;
    let mut wanted = vec![Start, Stop, Monitor, MetaData];
    if metadata.is_fence_agent() {
        let power = if metadata.advertises(&Action::named("reboot")) {
            "reboot"
        } else {
            "off"
        };
        wanted = vec![Action::named("metadata"), Monitor, Action::named(power)];
    }
    let pairs = [[Promote, Demote], [MigrateTo, MigrateFrom]].into_iter();
    wanted.extend(
        pairs
            .filter(|pair| pair.iter().any(|action| metadata.advertises(action)))
            .flatten(),
    );
    let missing = wanted
        .into_iter()
        .filter(|action| !metadata.advertises(action));
    missing
        .map(|it| {
            metadata
                .actions_element()
                .flaw(format!("the action {it} is not advertised"))
                .about(it)
        })
        .collect()
}
