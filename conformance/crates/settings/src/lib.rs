//! What the user chose about how an agent is run.

mod chosen;
pub mod installed;
mod origin;
mod settings;

pub use chosen::ReleaseSet;
pub use origin::SettingsOrigin;
pub use settings::{DataCommands, Settings};
