//! Answers in the place of commands and HTTP services that cannot be had.

pub mod command;
pub mod http;
mod install;
mod model;
mod spec;
mod table;

pub use install::{Mocks, STATE};
pub use model::{Mock, Use, is_url};
pub use spec::MockSpec;
