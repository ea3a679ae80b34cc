use crate::rules::prelude::*;
use crate::text::{printable, shorten};

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "metadata-quiet",
        level: Level::Advice,
        summary: "meta-data writes nothing to standard error",
        source: "Good practice",
        explanation: "The text turns up in logs and in every listing of agents. It usually means that the agent does \
                      work before it looks at the action.",
    },
    needs: &[],
    check: Check::Description(check),
};

fn check(description: &Description) -> Vec<Flaw> {
    let first = description.stderr.lines().find(|line| !line.trim().is_empty());
    first
        .map(|line| {
            Flaw::general(format!("meta-data writes to standard error: {}", shorten(&printable(line.trim()), 160)))
        })
        .into_iter()
        .collect()
}
