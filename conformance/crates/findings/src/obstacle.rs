//! Why a subject could not be judged in full.

use ocfkit_source::document::SourceLocation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ReportedStep, UnjudgedCause};

/// What kept a subject from being judged in full.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Obstacle {
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ReportedStep>,
    #[serde(rename = "place", default, skip_serializing_if = "Option::is_none")]
    pub location: Option<SourceLocation>,
    #[serde(skip)]
    pub cause: Option<UnjudgedCause>,
}

impl Obstacle {
    pub fn new(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }
}
