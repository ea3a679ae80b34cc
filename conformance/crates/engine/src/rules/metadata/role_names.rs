use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "role-names",
    level: Level::Advice,
    summary: "roles have their current names",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "Master and Slave are deprecated in favour of Promoted and Unpromoted, which Pacemaker knows since \
                  2.1.0.",
    needs: "",
    check: Check::Document(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let rename = |action: &ocfkit_ocf::metadata::AdvertisedAction| {
        let role = action.role.as_ref()?;
        let (_, new) = [("Master", "Promoted"), ("Slave", "Unpromoted")]
            .into_iter()
            .find(|(old, _)| role.eq_ignore_ascii_case(old))?;
        Some(
            action
                .element
                .flaw_at("role", format!("the role {role} is now called {new}"))
                .about(new),
        )
    };
    metadata.actions.iter().filter_map(rename).collect()
}
