//! Renders a report for each kind of reader: a terminal, a CI server, code scanning or a browser.
//!
//! A [`Rendering`] holds a report and the options for showing it, and gives it in any [`Format`].
//! Each format has a module, and `wording` holds what several of them say alike. [`style`] has the
//! colours and the wrapping, which the rest of the command line uses too.

mod causes;
mod chart;
mod format;
mod html;
mod junit;
mod lcov;
mod markdown;
mod rendering;
mod sarif;
pub mod style;
mod summary_row;
mod tally;
pub mod text;
mod wording;

pub use format::Format;
pub use rendering::Rendering;
