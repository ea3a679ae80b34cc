use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "mandatory-actions",
    level: Level::Should,
    summary: "the mandatory actions are advertised",
    source: "OCF 1.1, Resource Agent Actions",
    explanation: "A resource agent has start, stop, monitor and meta-data, and one with roles has \
                  both promote and demote. A fence agent has metadata, monitor and at least one \
                  of off and reboot. pcs and crmsh take an agent that advertises less, but they \
                  configure only what is advertised.",
    builds_on: &[],
    check: Check::AnyMetadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for action in wanted_actions(metadata) {
        if !metadata.advertises(&action) {
            let message = format!("the action {action} is not advertised");
            flaws.push(metadata.actions_element().flaw(message).with_name(action));
        }
    }
    flaws
}

fn wanted_actions(metadata: &Metadata) -> Vec<Action> {
    let mut wanted = if metadata.is_fence_agent() {
        let reboot = Action::from_name("reboot");
        let power_action = if metadata.advertises(&reboot) {
            reboot
        } else {
            Action::from_name("off")
        };
        vec![Action::from_name("metadata"), Action::Monitor, power_action]
    } else {
        vec![
            Action::Start,
            Action::Stop,
            Action::Monitor,
            Action::MetaData,
        ]
    };
    for pair in [
        [Action::Promote, Action::Demote],
        [Action::MigrateTo, Action::MigrateFrom],
    ] {
        if pair.iter().any(|action| metadata.advertises(action)) {
            wanted.extend(pair);
        }
    }
    wanted
}
