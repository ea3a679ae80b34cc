//! The report for a terminal.

mod excerpt;
mod failure;
mod report;
mod subject;
mod summary;

pub use failure::render_finding;
pub(crate) use report::render;
