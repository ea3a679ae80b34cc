//! A scenario that is ready to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocfkit_cib::Cib;
use ocfkit_discovery::Agent;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::Document;

use crate::file::ScenarioFile;

/// A scenario whose references have all been checked.
pub struct Scenario {
    pub name: String,
    pub(crate) description: Option<String>,
    /// The scenario's own file, after those that it extends.
    pub(crate) files: Vec<ParsedFile>,
    /// The text that the spans of `cib` point into.
    pub source: Document,
    pub cib: Cib,
    /// The `<configuration>` that the cluster is given.
    pub(crate) configuration_xml: String,
    pub(crate) nodes: Vec<String>,
    /// By `ocf:PROVIDER:TYPE`, as is `metadata`.
    pub(crate) agents: BTreeMap<String, Agent>,
    pub metadata: BTreeMap<String, Metadata>,
    /// The environment of its commands.
    pub(crate) variables: BTreeMap<String, String>,
    /// Corosync's.
    pub(crate) token_timeout: Duration,
    /// Where its commands run.
    pub(crate) dir: PathBuf,
}

/// A scenario file with the text that its spans point into.
pub(crate) struct ParsedFile {
    pub document: Document,
    pub content: ScenarioFile,
}

impl ParsedFile {
    pub fn dir(&self) -> &Path {
        let path = Path::new(&self.document.file);
        path.parent().unwrap_or("".as_ref())
    }
}

impl Scenario {
    pub fn secrets(&self) -> Secrets {
        Secrets::from_pairs(self.cib.parameters().chain(&self.variables))
    }

    pub(crate) fn is_promotable(&self, id: &str) -> bool {
        is_promotable(&self.cib, id)
    }
}

pub(crate) fn is_promotable(cib: &Cib, id: &str) -> bool {
    cib.find_resource(id)
        .is_some_and(|index| cib.promoted_max(index).is_some())
}
