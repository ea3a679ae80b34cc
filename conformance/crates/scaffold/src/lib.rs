//! Writes a new agent project: `ocfkit new`.
//!
//! [`create`] renders the files for a [`Language`] and a [`Template`]. The templates and the source
//! of the SDK are built into the program, from the links in `embedded/`.

mod create;
mod options;
mod render;

pub use create::create;
pub use options::{Language, SdkSource, Template};
