//! The releases of Pacemaker that ocfkit can answer for.

mod releases;
mod version;

pub use releases::{NameScope, ReleaseChange};
pub use version::{Pacemaker, Unavailable, list_versions};
