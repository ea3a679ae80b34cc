//! Reads text, XML and TOML with positions, and words text for people.

pub mod document;
pub mod files;
pub mod text;
pub mod toml_file;
pub mod xml;
