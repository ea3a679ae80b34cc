//! Turns what the rules did into the findings, the matrix and the source lines of a report.

mod causes;
pub mod findings;
pub mod lines;
pub mod matrix;
mod saved_test;
mod trial;
pub mod untried;

pub use trial::{Trial, basic_failures, blocking_rules, id_of};
