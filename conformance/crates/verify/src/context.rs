//! What the rules for a configuration go by.

use std::time::Instant;

use ocfkit_cib::{Cib, Resource};
use ocfkit_findings::{Finding, RuleInfo};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{NameScope, Pacemaker, duration};
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::xml::Element;

use crate::agent_library::AgentLibrary;

/// One configuration, as one release of Pacemaker would see it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub release: Pacemaker,
    /// The newest of the releases that were asked for.
    pub newest_release: Pacemaker,
    pub cib: &'a Cib,
    pub document: &'a Document,
    /// The `<configuration>` as it was written.
    pub configuration: Option<&'a Element>,
    /// What `validate-with` says.
    pub schema: Option<&'a str>,
    pub status: Option<&'a Element>,
    /// Whether it is all of a cluster's configuration, so that what it lacks does not exist.
    pub is_whole: bool,
    pub agents: &'a AgentLibrary,
    /// The configuration before the change.
    pub earlier: Option<&'a Cib>,
    /// When the search for placements must end.
    pub deadline: Instant,
}

impl Context<'_> {
    pub fn fail(&self, rule: &RuleInfo, flaw: Flaw) -> Finding {
        rule.fail_at(flaw, self.document)
    }

    /// A failure, with what Pacemaker does about it and what would put it right.
    pub fn fail_with_remedy(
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
        self.agents.metadata.get(&resource.agent)?.as_ref().ok()
    }

    /// The value that the release goes by: that of this name if it knows it, or else that of the
    /// older name.
    fn property(&self, name: &str) -> Option<&str> {
        match self.cib.property(name) {
            Some(value) if self.release.knows(NameScope::Properties, name) => Some(value),
            _ => self.cib.property(older_property_name(name)?),
        }
    }

    pub fn property_flag(&self, name: &str) -> Option<bool> {
        self.property(name).and_then(ocfkit_ocf::parse_boolean)
    }

    pub fn has_fencing(&self) -> bool {
        self.property_flag("fencing-enabled") != Some(false)
    }

    /// Whether a lost node can be taken to have fenced itself.
    pub fn has_watchdog(&self) -> bool {
        let Some(timeout) = self.property("fencing-watchdog-timeout") else {
            return false;
        };
        // A negative time lets Pacemaker choose one.
        duration::parse(timeout.trim_start_matches('-')).is_some_and(|time| !time.is_zero())
    }
}

/// What earlier releases call a property that was renamed.
pub fn older_property_name(name: &str) -> Option<&'static str> {
    match name {
        "fencing-action" => Some("stonith-action"),
        "fencing-enabled" => Some("stonith-enabled"),
        "fencing-max-attempts" => Some("stonith-max-attempts"),
        "fencing-reaction" => Some("fence-reaction"),
        "fencing-timeout" => Some("stonith-timeout"),
        "fencing-watchdog-timeout" => Some("stonith-watchdog-timeout"),
        "cancel-removed-actions" => Some("stop-orphan-actions"),
        "stop-removed-resources" => Some("stop-orphan-resources"),
        _ => None,
    }
}
