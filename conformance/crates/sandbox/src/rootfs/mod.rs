//! The root directory of a confined sandbox, which shows the host's files and keeps every write to
//! itself.

pub mod devices;
mod layout;
mod overlay;
pub mod run_dir;

pub use layout::RootLayout;
