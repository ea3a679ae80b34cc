use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "reload-declared",
    level: Level::Advice,
    summary: "reloadable parameters and reload-agent go together",
    source: "Pacemaker Explained, Reloading an Agent After a Definition Change",
    explanation: "Pacemaker applies a change without a restart only if the agent claims OCF 1.1, advertises \
                  reload-agent and marks the parameter reloadable.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let reloadable = metadata
        .parameters
        .iter()
        .find(|parameter| parameter.is_reloadable());
    match (metadata.action(&Action::ReloadAgent, false, 0), reloadable) {
        (Some(action), _) if metadata.version() == Some("1.0") => {
            vec![
                action
                    .element
                    .flaw("Pacemaker calls reload-agent only if <version> is 1.1"),
            ]
        }
        (None, Some(parameter)) if metadata.is_ocf_1_1() => {
            let message = format!(
                "{} is reloadable, but reload-agent is not advertised",
                parameter.name
            );
            vec![parameter.element.flaw_at("reloadable", message)]
        }
        _ => Vec::new(),
    }
}
