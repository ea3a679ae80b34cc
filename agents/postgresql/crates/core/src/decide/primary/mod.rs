//! The primary's upkeep: keeping the record true to the server, and looking after the standbys.

mod guarantee;
mod lag;
mod upkeep;
mod view;

pub use upkeep::decide;
pub use view::{PrimaryDecision, PrimaryDetails, PrimaryView};
