//! A project's copy of the SDK: its record, and how it is replaced.

mod installed;
mod locate;
mod migrate;
mod record;
mod update;
mod vendored;

pub use installed::InstalledSdk;
pub use record::SdkBuild;
pub use update::{Replacement, Risks, Update, update_sdk};
