//! The verdict on a subject.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the results of a subject amount to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// No `must` or `should` rule failed.
    #[default]
    Conformant,
    /// A `should` rule failed, but no `must` rule.
    Warnings,
    /// A `must` rule failed.
    Nonconformant,
    /// No `must` rule failed, but not all could be judged; or the run was interrupted.
    Incomplete,
    /// No `must` or `should` rule about its metadata failed, and it lacks something to be run.
    Linted,
}

impl Verdict {
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [
        Self::Conformant,
        Self::Warnings,
        Self::Nonconformant,
        Self::Incomplete,
        Self::Linted,
    ];

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Conformant => "conformant",
            Self::Warnings => "warnings",
            Self::Nonconformant => "nonconformant",
            Self::Incomplete => "incomplete",
            Self::Linted => "linted",
        }
    }
}
