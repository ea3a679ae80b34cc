//! A scenario file, as written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ocfkit_source::toml_file::{Table, TomlDuration};
use serde::Deserialize;
use toml::Spanned;

use crate::step::{Attributes, Name, Names, Step};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ScenarioFile {
    #[serde(rename = "version")]
    _version: i64,
    pub description: Option<String>,
    /// Another scenario, whose cluster and first steps this one shares.
    pub extends: Option<Spanned<PathBuf>>,
    pub nodes: Option<Spanned<usize>>,
    /// Corosync's token timeout.
    pub token: Option<TomlDuration>,
    /// A saved configuration, in the place of the file's own nodes and resources.
    pub cib: Option<Spanned<PathBuf>>,
    /// The file to use for an agent, by its name.
    #[serde(default)]
    pub agents: BTreeMap<Name, Name>,
    #[serde(default)]
    pub env: Table,
    #[serde(default)]
    pub properties: Attributes,
    #[serde(default)]
    pub resource_defaults: Attributes,
    #[serde(default)]
    pub setup: Vec<Setup>,
    #[serde(default)]
    pub resource: Vec<Resource>,
    #[serde(default)]
    pub group: Vec<Group>,
    #[serde(default)]
    pub location: Vec<Spanned<Attributes>>,
    #[serde(default)]
    pub colocation: Vec<Spanned<Attributes>>,
    #[serde(default)]
    pub order: Vec<Spanned<Attributes>>,
    #[serde(default)]
    pub fence_device: Vec<FenceDevice>,
    #[serde(default)]
    pub fence_level: Vec<Spanned<Attributes>>,
    #[serde(default)]
    pub step: Vec<Spanned<Step>>,
}

impl ScenarioFile {
    /// Whether it has any of the keys that a file which extends another may not have.
    pub fn describes_cluster(&self) -> bool {
        self.cib.is_some()
            || self.nodes.is_some()
            || !self.properties.is_empty()
            || !self.resource_defaults.is_empty()
            || !self.resource.is_empty()
            || !self.group.is_empty()
            || !self.location.is_empty()
            || !self.colocation.is_empty()
            || !self.order.is_empty()
            || !self.fence_device.is_empty()
            || !self.fence_level.is_empty()
    }
}

/// A command that runs before the cluster software starts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub run: String,
    pub on: Option<Names>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    pub id: Name,
    pub agent: Name,
    #[serde(default)]
    pub parameters: Attributes,
    #[serde(default)]
    pub meta: Attributes,
    #[serde(default)]
    pub operations: Vec<Spanned<Attributes>>,
    pub clone: Option<Attributes>,
    pub promotable: Option<Attributes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub id: Name,
    pub members: Vec<Name>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FenceDevice {
    pub id: Name,
    pub targets: Option<Names>,
    #[serde(default)]
    pub parameters: Attributes,
    #[serde(default)]
    pub meta: Attributes,
}
