use ocfkit_source::text::{printable, shorten};

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "metadata-quiet",
    level: Level::Advice,
    summary: "meta-data writes nothing to standard error",
    source: "Good practice",
    explanation: "The text turns up in logs and in every listing of agents. It usually means that the agent does work \
                  before it looks at the action.",
    needs: "",
    check: Check::Description(check),
};

fn check(description: &MetadataCall) -> RuleResult<Vec<Flaw>> {
    if !description.document.generated {
        return NotPassed::inapplicable("it is a file, not a program");
    }
    let first = description
        .stderr
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty());
    let flaw = |line: &str| {
        Flaw::general(format!(
            "meta-data writes to standard error: {}",
            shorten(&printable(line), 160)
        ))
    };
    Ok(first.map(flaw).into_iter().collect())
}
