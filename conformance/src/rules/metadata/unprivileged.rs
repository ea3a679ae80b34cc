use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "metadata-unprivileged",
        level: Level::Must,
        summary: "meta-data works without root",
        source: "OCF 1.1, Resource Agent Actions: meta-data",
        explanation: "Pacemaker's controller asks as the user hacluster, and so do people who list agents. Answer \
                      meta-data before any check of privileges, and without reading protected files.",
    },
    needs: &[],
    check: Check::Description(check),
};

fn check(description: &Description) -> Vec<Flaw> {
    description.needs_root.iter().map(|trouble| Flaw::general(format!("for an ordinary user, {trouble}"))).collect()
}
