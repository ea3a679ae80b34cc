use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "role-names",
        level: Level::Advice,
        summary: "roles have their current names",
        source: "OCF 1.1, Resource Agent Meta-Data",
        explanation: "Master and Slave are deprecated in favour of Promoted and Unpromoted, which Pacemaker knows \
                      since 2.1.0.",
    },
    needs: &[],
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let roles = metadata.actions.iter().filter_map(|action| action.element.attribute("role"));
    let rename = |role: &crate::xml::Attribute| {
        let (_, new) = [("Master", "Promoted"), ("Slave", "Unpromoted")]
            .into_iter()
            .find(|(old, _)| role.value.eq_ignore_ascii_case(old))?;
        Some(role.flaw(format!("the role {} is now called {new}", role.value)))
    };
    roles.filter_map(rename).collect()
}
