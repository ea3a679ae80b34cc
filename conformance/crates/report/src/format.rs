//! The formats of a report.

use anyhow::Result;

use crate::{Rendering, html, junit, lcov, markdown, sarif, text};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
    Lcov,
}

impl Rendering<'_> {
    /// Text comes with colours, which the writer strips where they do not belong.
    pub fn render(&self, format: Format) -> Result<String> {
        Ok(match format {
            Format::Text => text::render(self),
            Format::Json => serde_json::to_string_pretty(self.report)? + "\n",
            Format::Junit => junit::render(self),
            Format::Sarif => serde_json::to_string_pretty(&sarif::render(self))? + "\n",
            Format::Markdown => markdown::render(self),
            Format::Lcov => lcov::render(self),
            Format::Html => html::render(self)?,
        })
    }
}
