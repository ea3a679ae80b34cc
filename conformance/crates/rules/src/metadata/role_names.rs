use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "role-names",
    level: Level::Advice,
    summary: "roles have their current names",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "Master and Slave are deprecated in favour of Promoted and Unpromoted, which \
                  Pacemaker knows since 2.1.0.",
    builds_on: &[],
    check: Check::Metadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for action in &metadata.actions {
        let Some(role) = &action.role else { continue };
        let new_name = match role.to_ascii_lowercase().as_str() {
            "master" => "Promoted",
            "slave" => "Unpromoted",
            _ => continue,
        };
        let message = format!("the role {role} is now called {new_name}");
        flaws.push(action.element.flaw_at("role", message).with_name(new_name));
    }
    flaws
}
