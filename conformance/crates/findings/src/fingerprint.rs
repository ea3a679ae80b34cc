//! What tells the shards of one run from those of another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Checksums of what a run was asked to do.
/// They cover no secret, and nothing that depends on the machine.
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
    /// The first thing in which the other run differs, in words.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        if self.options != other.options {
            Some("other options")
        } else if self.subjects != other.subjects {
            Some("other subjects")
        } else if self.suite != other.suite {
            Some("another suite or other recipes")
        } else if self.agents != other.agents {
            Some("other versions of the agents")
        } else {
            None
        }
    }
}
