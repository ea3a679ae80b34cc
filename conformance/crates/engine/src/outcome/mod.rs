//! How a rule ends.

mod attempts;
mod cell;
mod failure;
mod result;

pub use attempts::{ANY_VARIATION, AttemptResult, Attempts};
pub use cell::{CellPosition, INVENTED_ACTION};
pub use failure::{Expected, Failure};
pub use result::{NotPassed, RuleResult, RuleResultExt, combine, failures_in};
