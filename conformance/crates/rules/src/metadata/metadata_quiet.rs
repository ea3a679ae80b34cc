use ocfkit_source::document::TextOrigin;
use ocfkit_source::text::{printable, shorten};

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-quiet",
    level: Level::Advice,
    summary: "meta-data writes nothing to standard error",
    source: "Good practice",
    explanation: "The text turns up in logs and in every listing of agents. It usually means that \
                  the agent does work before it looks at the action.",
    builds_on: &[],
    check: Check::SuccessfulMetadataCall(check),
};

fn check(call: &MetadataCall) -> RuleResult<Vec<Flaw>> {
    if call.document.origin == TextOrigin::FileContent {
        return NotPassed::inapplicable("it is a file, not a program");
    }
    let mut lines = call.stderr.lines().map(str::trim);
    let Some(line) = lines.find(|line| !line.is_empty()) else {
        return Ok(Vec::new());
    };
    let shown = shorten(&printable(line), 160);
    Ok(vec![Flaw::without_location(format!(
        "meta-data writes to standard error: {shown}"
    ))])
}
