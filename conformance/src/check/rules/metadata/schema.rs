use crate::check::prelude::*;

pub const RULE: Rule = Rule {
    name: "metadata-schema",
    level: Level::Must,
    summary: "the document follows the schema of the version that it claims",
    source: "OCF 1.1, Resource Agent Meta-Data; the schemas of pcs",
    explanation: "pcs validates metadata and refuses an agent that fails. A document that claims 1.0 may not use what \
                  1.1 added. Fence agents are held to the grammar of their own dialect.",
    needs: "",
    check: Check::AnyDocument(crate::metadata::structure::flaws),
};
