//! What is known of an agent and its settings without calling it.

use std::collections::BTreeMap;
use std::path::Path;

use ocfkit_driver::{AgentSource, Fixture};
use ocfkit_ocf::metadata::{Metadata, Parameter};
use ocfkit_settings::Settings;

#[derive(Clone, Copy)]
pub struct AgentInfo<'a> {
    pub metadata: &'a Metadata,
    /// What the user chose about how it is run.
    pub settings: &'a Settings,
    /// The parameters as the user gave them.
    pub parameters: &'a BTreeMap<String, String>,
    fixture: &'a Fixture,
}

impl<'a> AgentInfo<'a> {
    pub(crate) fn new(fixture: &'a Fixture) -> Self {
        Self {
            metadata: &fixture.metadata,
            settings: &fixture.settings,
            parameters: &fixture.settings.parameters,
            fixture,
        }
    }

    /// The value that the user gave to a parameter.
    pub fn given_value(self, name: &str) -> Option<&'a str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub fn is_given(self, parameter: &Parameter) -> bool {
        self.parameters.contains_key(&parameter.name)
    }

    /// The value that the user gave, or else the advertised default.
    pub fn value_in_use(self, parameter: &'a Parameter) -> Option<&'a str> {
        self.given_value(&parameter.name)
            .or(parameter.default.as_deref())
    }

    /// The text with the scratch directory in the place of `{dir}`.
    pub fn expand(self, text: &str) -> String {
        self.fixture.expand(text)
    }

    /// The file that is run.
    pub fn path(self) -> &'a Path {
        &self.fixture.agent.path
    }

    /// The file that an interpreter's complaints name.
    pub fn source_path(self) -> &'a Path {
        &self.fixture.agent.source
    }

    /// Its text, if it is a shell or Python script.
    pub fn source(self) -> Option<&'a AgentSource> {
        self.fixture.source()
    }

    /// Where a sandbox has ocfkit's own files, such as the stand-ins and the mocks.
    pub fn work_dir(self) -> &'a Path {
        &self.fixture.facts().work_dir
    }

    /// How many scratch disks a case has.
    pub fn disk_count(self) -> usize {
        self.fixture.facts().equipment.disks.len()
    }

    pub fn has_crash_command(self) -> bool {
        self.settings.crash.is_some()
    }

    pub fn is_sandboxed(self) -> bool {
        self.fixture.facts().confined
    }
}
