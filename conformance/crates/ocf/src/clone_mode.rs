//! Whether a resource is plain, a clone or a promotable clone.

use serde::{Deserialize, Serialize};

use crate::Action;
use crate::metadata::Metadata;

/// How the resource is configured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum CloneMode {
    #[default]
    Plain,
    Clone,
    Promotable,
}

impl CloneMode {
    /// How the metadata suggests that the resource be configured, unless the user wants it plain.
    pub fn from_metadata(metadata: &Metadata, force_plain: bool) -> Self {
        if force_plain {
            Self::Plain
        } else if metadata.has_roles() {
            Self::Promotable
        } else if metadata.advertises(&Action::Notify) {
            Self::Clone
        } else {
            Self::Plain
        }
    }
}
