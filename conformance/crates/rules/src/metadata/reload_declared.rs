use ocfkit_ocf::metadata::ActionRole;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "reload-declared",
    level: Level::Advice,
    summary: "reloadable parameters and reload-agent go together",
    source: "Pacemaker Explained, Reloading an Agent After a Definition Change",
    explanation: "Pacemaker applies a change without a restart only if the agent claims OCF 1.1, \
                  advertises reload-agent and marks the parameter reloadable.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    if let Some(action) = metadata.best_action(&Action::ReloadAgent, ActionRole::Other, 0) {
        if metadata.version() == Some("1.0") {
            let message = "Pacemaker calls reload-agent only if <version> is 1.1";
            return vec![action.element.flaw(message)];
        }
        return Vec::new();
    }
    match metadata
        .parameters
        .iter()
        .find(|parameter| parameter.is_reloadable())
    {
        Some(parameter) if metadata.is_ocf_1_1() => {
            let message = format!(
                "{} is reloadable, but reload-agent is not advertised",
                parameter.name
            );
            vec![parameter.element.flaw_at("reloadable", message)]
        }
        _ => Vec::new(),
    }
}
