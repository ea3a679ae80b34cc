//! What the user chose about how an agent is run.
//!
//! [`Settings`] holds the choices, and its documentation says how to add one. They come from
//! flags ([`SettingFlags`]) and from the keys of a suite or a recipe ([`SettingKeys`]), and go back
//! out as the commands that repeat a finding, and as TOML. [`ReleaseSet`] is the releases of
//! Pacemaker to answer for.

mod data_commands;
mod definition;
mod flags;
pub mod installed;
mod keys;
mod merge;
mod origin;
mod queries;
mod release_set;
mod repeat;
mod single_value;
#[cfg(test)]
mod tests;
mod validation;

pub use data_commands::DataCommands;
pub use definition::Settings;
pub use flags::{Argument, SettingFlags, parse_pair};
pub use keys::SettingKeys;
pub use origin::SettingsOrigin;
pub use release_set::ReleaseSet;
pub use repeat::RunOverrides;
