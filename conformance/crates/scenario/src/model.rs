//! A scenario that is ready to be played.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ocfkit_cib::Cib;
use ocfkit_discovery::Agent;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::Document;

use crate::file::File;

/// A scenario whose references have all been checked.
pub struct Scenario {
    pub name: String,
    pub(super) description: Option<String>,
    /// The scenario's file, after those that it extends.
    pub(super) parts: Vec<Part>,
    /// The text that the spans of `cib` point into.
    pub source: Document,
    pub cib: Cib,
    pub(super) configuration: String,
    pub(super) nodes: Vec<String>,
    pub(super) agents: BTreeMap<String, Agent>,
    pub metadata: BTreeMap<String, Metadata>,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) token: Duration,
    pub(super) dir: PathBuf,
}

pub(super) struct Part {
    pub(super) document: Document,
    pub(super) file: File,
}

impl Scenario {
    pub fn secrets(&self) -> Secrets {
        Secrets::among(self.cib.parameters().chain(&self.variables))
    }

    pub(super) fn is_promotable(&self, id: &str) -> bool {
        self.cib
            .find(id)
            .is_some_and(|index| self.cib.promoted_max(index).is_some())
    }
}
