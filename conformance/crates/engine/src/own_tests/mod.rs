//! The tests that an agent's author writes.

mod expectation;
mod mistakes;
mod model;
mod player;
mod recheck;

pub use expectation::{Expectation, WantedResult};
pub use model::{Test, TestAction, TestStep};
pub(crate) use player::TestPlayer;
pub(crate) use recheck::Recheck;
