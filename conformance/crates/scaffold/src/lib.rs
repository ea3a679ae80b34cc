//! Writes a new agent project, and updates its SDK: `ocfkit new`.
//!
//! [`create`] renders the files for a [`Language`] and a [`Template`]. The templates and the source
//! of the SDK are built into the program, from the links in `embedded/`. [`update_sdk`] replaces a
//! project's copy of the SDK with the built-in one.

mod create;
mod options;
mod render;
mod sdk;

pub use create::create;
pub use options::{Language, SdkSource, Template};
pub use sdk::{Replacement, Risks, SdkBuild, Update, update_sdk};
