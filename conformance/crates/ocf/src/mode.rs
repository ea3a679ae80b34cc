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
    /// How the metadata suggests that the resource be configured.
    pub fn natural(metadata: &Metadata, plain: bool) -> Self {
        match () {
            () if plain => Self::Plain,
            () if metadata.has_roles() => Self::Promotable,
            () if metadata.advertises(&Action::Notify) => Self::Clone,
            () => Self::Plain,
        }
    }
}
