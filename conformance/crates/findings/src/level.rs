//! The levels of rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How grave a failure is.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Breaks OCF 1.1, or makes Pacemaker fence, duplicate or lose a resource.
    #[default]
    Must,
    /// Known to harm real clusters, though no text forbids it.
    Should,
    /// Worth knowing.
    Advice,
}

impl Level {
    /// The gravest first.
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Must, Self::Should, Self::Advice];

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Must => "must",
            Self::Should => "should",
            Self::Advice => "advice",
        }
    }
}
