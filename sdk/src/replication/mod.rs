//! Services in which one primary takes the writes and replicas copy them.

mod actions;
mod ballot;
mod instance;
mod position;
mod primary;
mod promotion;
mod replica;
mod replicated;
mod saved_state;
mod vote_count;

pub use position::Position;
pub use replicated::{Replicated, Source};
