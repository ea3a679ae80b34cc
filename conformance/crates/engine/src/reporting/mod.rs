//! Turns what the rules did into the findings, the matrix and the source lines of a report.

mod causes;
pub mod findings;
mod finished_rule;
pub mod grouping;
pub mod lines;
pub mod matrix;
mod saved_test;
pub mod untried;

pub use finished_rule::{FinishedRule, basic_failures, blocking_rules, id_of};
