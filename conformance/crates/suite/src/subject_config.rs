//! How one subject is checked.

use anyhow::Result;
use ocfkit_engine::own_tests::Test;
use ocfkit_findings::Waiver;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::document::Document;
use ocfkit_source::toml_file::{OneOrMany, error_at};
use toml::Spanned;

use crate::editing::TestPosition;
use crate::entry::Entry;
use crate::steps::read_tests;
use crate::waivers::{names_one_failure, read_rule, read_waivers};

/// An agent with all that its recipe, its entry in the suite and its parameter set say.
#[derive(Clone, Default)]
pub struct SubjectConfig {
    /// A path from the working directory, or `ocf:PROVIDER:TYPE`.
    pub agent: String,
    pub name: Option<String>,
    pub settings: Settings,
    pub releases: ReleaseSet,
    pub quick: bool,
    pub deep: bool,
    pub skip: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub tests: Vec<Test>,
    pub test_position: TestPosition,
    /// The Debian packages that it needs.
    pub packages: Vec<String>,
}

impl SubjectConfig {
    pub fn new(agent: impl Into<String>) -> Self {
        Self {
            agent: agent.into(),
            ..Self::default()
        }
    }

    pub fn name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.agent)
    }

    /// Merges in what an entry of the document says.
    pub(crate) fn merge(&mut self, document: &Document, entry: &Entry) -> Result<()> {
        let mut mocks = Vec::new();
        for spec in &entry.mocks {
            let mock = spec.get_ref().build();
            mocks.push(mock.map_err(|why| error_at(document, spec.span(), why))?);
        }
        self.settings.merge(Settings {
            mocks,
            ..Settings::default()
        });
        entry.settings.apply_to(&mut self.settings);
        self.packages.extend_from_slice(&entry.packages.0);

        let releases = read_releases(document, entry.pacemaker.as_ref())?;
        if !releases.is_empty() {
            self.releases = releases;
        }
        self.quick = entry.quick.unwrap_or(self.quick);
        self.deep = entry.deep.unwrap_or(self.deep);
        if let Some(id) = entry.skip.iter().find(|name| names_one_failure(name)) {
            let message = "only a whole rule can be skipped; waive the id instead";
            return Err(error_at(document, id.span(), message));
        }
        for name in &entry.skip {
            self.skip.push(read_rule(document, name)?);
        }
        self.waivers.extend(read_waivers(document, &entry.waivers)?);
        read_tests(document, &entry.tests, &mut self.tests)
    }
}

/// Reads the key `pacemaker`.
pub fn read_releases(
    document: &Document,
    words: Option<&Spanned<OneOrMany>>,
) -> Result<ReleaseSet> {
    let Some(words) = words else {
        return Ok(ReleaseSet::default());
    };
    ReleaseSet::parse_all(&words.get_ref().0).map_err(|why| error_at(document, words.span(), why))
}
