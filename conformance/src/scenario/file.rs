//! A scenario file, as written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use crate::toml_file::{Many, Scalar, Time};

pub type Name = Spanned<String>;
pub type Names = Spanned<Many>;
pub type Attributes = BTreeMap<Name, Scalar>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    #[serde(rename = "version")]
    _version: i64,
    pub description: Option<String>,
    /// Another scenario, whose cluster and first steps this one shares.
    pub extends: Option<Spanned<PathBuf>>,
    pub nodes: Option<Spanned<usize>>,
    pub token: Option<Time>,
    pub cib: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub agents: BTreeMap<Name, Name>,
    #[serde(default)]
    pub env: crate::toml_file::Table,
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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Step {
    pub title: Option<String>,
    /// Gives names to nodes, for later steps and for commands.
    pub remember: BTreeMap<String, Names>,
    pub on: Option<Names>,
    pub stop: Option<Name>,
    pub kill: Option<Name>,
    pub freeze: Option<Name>,
    pub force: Option<Force>,
    pub unforce: Option<Name>,
    pub power_off: Option<Names>,
    pub power_on: Option<Names>,
    pub partition: Option<Vec<Names>>,
    pub heal: bool,
    #[serde(rename = "move")]
    pub relocate: Option<Relocation>,
    pub clear: Option<Name>,
    pub cleanup: Option<Name>,
    pub standby: Option<Names>,
    pub unstandby: Option<Names>,
    pub set: Option<Change>,
    pub run: Option<String>,
    pub background: Option<String>,
    pub expect: Option<Spanned<Expectation>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Force {
    pub resource: Name,
    pub action: Name,
    pub code: u8,
    pub times: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relocation {
    pub resource: Name,
    pub to: Names,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub resource: Name,
    pub parameters: Attributes,
}

/// How many nodes, or exactly which.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of nodes, a node or a list of nodes")]
pub enum Where {
    Count(usize),
    Nodes(Many),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, \"INFINITY\", or a table of those by node")]
pub enum FailCounts {
    ByNode(BTreeMap<String, Scalar>),
    Total(Scalar),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expectation {
    pub within: Option<Time>,
    #[serde(rename = "for")]
    pub lasting: Option<Time>,
    pub settled: Option<bool>,
    pub running: BTreeMap<Name, Where>,
    pub promoted: BTreeMap<Name, Where>,
    pub together: Vec<Name>,
    pub apart: Vec<Name>,
    pub calls: BTreeMap<Name, Vec<Name>>,
    pub fail_counts: BTreeMap<Name, FailCounts>,
    pub online: Option<Spanned<Where>>,
    pub unclean: Option<Spanned<Where>>,
    pub fenced: Option<Spanned<Where>>,
    pub gives_up: bool,
    pub command: Option<String>,
    pub on: Option<Names>,
    pub output: Option<String>,
}
