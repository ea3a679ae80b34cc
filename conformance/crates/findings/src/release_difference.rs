//! A failure that only some releases of Pacemaker have.

use std::fmt;

use ocfkit_ocf::pacemaker::list_versions;
use ocfkit_source::text::list;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a failure depends on the release of Pacemaker.
/// A release on which the rule was not judged is in neither `on` nor `not_on`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseDifference {
    pub on: Vec<String>,
    pub not_on: Vec<String>,
    /// The releases in which that changed, also those not asked for.
    /// Empty if the difference did not show in a second run.
    pub changed_in: Vec<String>,
}

impl fmt::Display for ReleaseDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on {}", list_versions(&self.on))?;
        match (&self.not_on[..], &self.changed_in[..]) {
            ([], []) => f.write_str("; the others did not get so far"),
            ([], changed) => write!(f, ", with another level from {}", list(changed)),
            (others, []) => write!(
                f,
                ", not on {}; but that difference did not come again",
                list_versions(others)
            ),
            (others, changed) => write!(
                f,
                ", not on {}; that changed in Pacemaker {}",
                list_versions(others),
                list(changed)
            ),
        }
    }
}
