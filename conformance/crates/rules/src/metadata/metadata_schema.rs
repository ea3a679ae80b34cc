use ocfkit_ocf::metadata::structure;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-schema",
    level: Level::Must,
    summary: "the document follows the schema of the version that it claims",
    source: "OCF 1.1, Resource Agent Meta-Data; the schemas of pcs",
    explanation: "pcs validates metadata against a relaxed schema, and refuses an agent that \
                  fails: one with an unknown element, attribute or role, or that claims 1.0 and \
                  uses what 1.1 added. What only the standard's own schema forbids, such as a \
                  missing lang or elements out of order, is advice. Fence agents are held to the \
                  grammar of their own dialect.",
    builds_on: &[],
    check: Check::AnyMetadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    structure::find_flaws(metadata)
}
