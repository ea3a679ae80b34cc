//! What the rules for a configuration go by.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::cib::{Cib, Resource};
use crate::document::{Document, Flaw};
use crate::finding::{Finding, Level, RuleInfo};
use crate::metadata::Metadata;

/// Each agent's metadata or why it cannot be used, by the name that resources use.
pub type Library = BTreeMap<String, Result<Metadata, String>>;

pub struct Input<'a> {
    pub cib: &'a Cib,
    pub document: &'a Document,
    pub library: &'a Library,
    /// The configuration before the change.
    pub earlier: Option<&'a Cib>,
    /// When the search for placements must end.
    pub deadline: Instant,
}

pub const REFERENCES: RuleInfo = RuleInfo {
    name: "references-resolve",
    level: Level::Must,
    summary: "everything that the configuration names exists",
    source: "Pacemaker Explained",
    explanation: "Pacemaker ignores a constraint on an unknown resource or node, or rejects the whole change. Parts \
                  that only a running cluster can evaluate, such as rules about time or transient attributes, are \
                  listed as skips of this rule.",
};

impl Input<'_> {
    pub fn fail(&self, rule: &RuleInfo, flaw: Flaw) -> Finding {
        rule.fail_at(flaw, self.document)
    }

    pub fn metadata(&self, resource: &Resource) -> Option<&Metadata> {
        self.library.get(&resource.agent)?.as_ref().ok()
    }

    pub fn property(&self, names: &[&str]) -> Option<bool> {
        names.iter().find_map(|name| crate::ocf::boolean(self.cib.property(name)?))
    }

    pub fn has_fencing(&self) -> bool {
        self.property(&["stonith-enabled", "fencing-enabled"]) != Some(false)
    }
}
