//! The public library: check or lint an agent, and read the report.

mod check;
mod error;
mod report;

pub use check::{Check, lint};
pub use error::Error;
pub use report::{Failure, Report};
