use crate::check::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "role-monitors",
        level: Level::Should,
        summary: "an agent with roles advertises a monitor for each",
        source: "Pacemaker Explained, Monitoring Promotable Clone Resources",
        explanation: "A monitor without a role does not run on the promoted instance. pcs configures what is \
                      advertised, so that instance then goes unwatched. Advertise one monitor with role=\"Promoted\" \
                      and one for the other role.",
    },
    needs: &[],
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let unwatched = |promoted: bool| {
        metadata.has_roles()
            && metadata.advertises(&Action::Monitor)
            && !metadata.monitors().any(|monitor| monitor.is_for_promoted() == promoted)
    };
    let roles = [(true, "promoted"), (false, "unpromoted")].into_iter().filter(|(promoted, _)| unwatched(*promoted));
    roles
        .map(|(_, role)| {
            metadata.actions_element().flaw(format!("no monitor is advertised for the {role} role")).about(role)
        })
        .collect()
}
