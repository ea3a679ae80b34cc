//! Reads text, XML and TOML so that an error can point at its line and column.
//!
//! A [`document::Document`] is a file's text, and a [`document::Flaw`] is something wrong at a span
//! of it. [`xml`] and [`toml_file`] parse documents and keep those spans. [`files`] reads within
//! limits and writes atomically, and [`text`] has small helpers for wording messages.

pub mod document;
pub mod files;
pub mod text;
pub mod toml_file;
pub mod xml;
