use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "role-monitors",
    level: Level::Should,
    summary: "an agent with roles advertises a monitor for each",
    source: "Pacemaker Explained, Monitoring Promotable Clone Resources",
    explanation: "A monitor without a role does not run on the promoted instance. pcs configures \
                  what is advertised, so that instance then goes unwatched. Advertise one monitor \
                  with role=\"Promoted\" and one for the other role.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    if !metadata.has_roles() || !metadata.advertises(&Action::Monitor) {
        return Vec::new();
    }
    let missing = |role: &str| {
        let message = format!("no monitor is advertised for the {role} role");
        metadata.actions_element().flaw(message).with_name(role)
    };
    let mut flaws = Vec::new();
    if !metadata.monitors().any(|monitor| monitor.is_for_promoted()) {
        flaws.push(missing("promoted"));
    }
    if metadata.monitors().all(|monitor| monitor.is_for_promoted()) {
        flaws.push(missing("unpromoted"));
    }
    flaws
}
