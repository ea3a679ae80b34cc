//! What the rules for a configuration go by.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use ocfkit_cib::{Cib, Resource};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{NameScope, Pacemaker, duration};
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::xml::Element;

/// Properties, each with its older name.
pub const RENAMED: [(&str, &str); 8] = [
    ("fencing-action", "stonith-action"),
    ("fencing-enabled", "stonith-enabled"),
    ("fencing-max-attempts", "stonith-max-attempts"),
    ("fencing-reaction", "fence-reaction"),
    ("fencing-timeout", "stonith-timeout"),
    ("fencing-watchdog-timeout", "stonith-watchdog-timeout"),
    ("cancel-removed-actions", "stop-orphan-actions"),
    ("stop-removed-resources", "stop-orphan-resources"),
];

/// What is known of the agents, by the name that resources use.
pub struct Library {
    /// Each agent's metadata, or why it cannot be used.
    pub metadata: BTreeMap<String, Result<Metadata, String>>,
    /// The agents that advertise notify, and read what a notification says.
    pub notified: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub pacemaker: Pacemaker,
    /// The newest of the releases that were asked for.
    pub goal: Pacemaker,
    pub cib: &'a Cib,
    pub document: &'a Document,
    /// As it was written, with the schema that it names.
    pub configuration: Option<&'a Element>,
    pub schema: Option<&'a str>,
    pub status: Option<&'a Element>,
    /// Whether it is all of a cluster's configuration, so that what it lacks does not exist.
    pub is_whole: bool,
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

    /// A failure, with what Pacemaker does about it and what would put it right.
    pub fn mistake(
        &self,
        rule: &RuleInfo,
        flaw: Flaw,
        consequence: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Finding {
        Finding {
            consequence: Some(consequence.into()),
            expected: Some(remedy.into()),
            ..self.fail(rule, flaw)
        }
    }

    pub fn metadata(&self, resource: &Resource) -> Option<&Metadata> {
        self.library.metadata.get(&resource.agent)?.as_ref().ok()
    }

    /// The value that the release goes by: that of this name if it knows it, or else that of the older name.
    pub fn property(&self, name: &str) -> Option<&str> {
        let own = self
            .cib
            .property(name)
            .filter(|_| self.pacemaker.knows(NameScope::Properties, name));
        own.or_else(|| self.cib.property(RENAMED.iter().find(|it| it.0 == name)?.1))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.property(name).and_then(ocfkit_ocf::boolean)
    }

    pub fn has_fencing(&self) -> bool {
        self.flag("fencing-enabled") != Some(false)
    }

    /// Whether a lost node can be taken to have fenced itself.
    pub fn has_watchdog(&self) -> bool {
        // A negative time lets Pacemaker choose one.
        let timeout = self
            .property("fencing-watchdog-timeout")
            .map(|time| time.trim_start_matches('-'));
        timeout
            .and_then(duration::parse)
            .is_some_and(|time| !time.is_zero())
    }
}
