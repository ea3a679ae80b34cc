//! What tells the shards of one run from those of another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Checksums of what a run was asked to do. They cover no secret, and nothing that depends on the machine.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    /// Of the command line.
    pub options: u32,
    /// Of the names of the subjects of all shards.
    pub subjects: u32,
    /// Of their settings, tests and waivers, from the suite and the recipes.
    pub suite: u32,
    /// Of their scripts and XML files.
    pub agents: u32,
}

impl Fingerprint {
    /// What the other run has otherwise, if anything.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let parts = [
            (self.options != other.options, "other options"),
            (self.subjects != other.subjects, "other subjects"),
            (self.suite != other.suite, "another suite or other recipes"),
            (self.agents != other.agents, "other versions of the agents"),
        ];
        parts
            .into_iter()
            .find(|(differs, _)| *differs)
            .map(|(_, what)| what)
    }
}
