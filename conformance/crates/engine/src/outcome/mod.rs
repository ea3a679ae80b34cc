//! How a rule ends.

mod attempts;
mod failure;
mod matrix_cell;
mod result;

pub use attempts::{ANY_VARIATION, AttemptResult, Attempts};
pub use failure::{Expected, Failure};
pub use matrix_cell::{CellPosition, INVENTED_ACTION};
pub use result::{NotPassed, RuleResult, RuleResultExt, combine, failures_in};
