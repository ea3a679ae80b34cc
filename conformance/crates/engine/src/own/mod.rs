//! The tests that an agent's author writes.

mod expectation;
mod model;
mod player;
mod slips;

pub use expectation::{Expectation, Wanted};
pub use model::{Test, TestAction, TestStep};
pub(super) use player::Player;
