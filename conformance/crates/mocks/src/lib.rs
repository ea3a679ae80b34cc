//! Answers in the place of commands and HTTP services that cannot be had.

pub mod command;
pub mod http;
mod install;
mod ledger;
mod model;
mod spec;
mod table;

pub use install::{Mocks, is_remembered};
pub use ledger::MockUsage;
pub use model::{Mock, MockCall, is_url};
pub use spec::MockSpec;
pub use table::STATE;
