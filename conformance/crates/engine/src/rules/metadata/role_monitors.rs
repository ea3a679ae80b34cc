use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "role-monitors",
    level: Level::Should,
    summary: "an agent with roles advertises a monitor for each",
    source: "Pacemaker Explained, Monitoring Promotable Clone Resources",
    explanation: "A monitor without a role does not run on the promoted instance. pcs configures what is advertised, \
                  so that instance then goes unwatched. Advertise one monitor with role=\"Promoted\" and one for the \
                  other role.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let is_due = metadata.has_roles() && metadata.advertises(&Action::Monitor);
    let unwatched = |promoted: bool| {
        is_due
            && !metadata
                .monitors()
                .any(|monitor| monitor.is_for_promoted() == promoted)
    };
    let roles = [(true, "promoted"), (false, "unpromoted")]
        .into_iter()
        .filter(|(promoted, _)| unwatched(*promoted));
    let actions = metadata.actions_element();
    roles
        .map(|(_, role)| {
            actions
                .flaw(format!("no monitor is advertised for the {role} role"))
                .about(role)
        })
        .collect()
}
