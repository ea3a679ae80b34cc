//! Release 53a6b34 wrote no record into its projects.

use std::path::Path;

use anyhow::Result;
use ocfkit_source::toml_file;

use super::record::Record;

/// The record that it would have written, by which its files are told from the author's.
pub fn record_of_53a6b34() -> Result<Record> {
    let text = include_str!("53a6b34.toml");
    Record::parse(&toml_file::to_document(Path::new("53a6b34.toml"), text))
}
