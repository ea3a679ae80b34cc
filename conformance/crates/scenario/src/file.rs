//! A scenario file, as written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ocfkit_source::toml_file::Time;
use serde::Deserialize;
use toml::Spanned;

use crate::step::{Attributes, Name, Names, Step};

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
    pub env: ocfkit_source::toml_file::Table,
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
