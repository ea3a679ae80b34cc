//! Services in which one primary takes the writes and replicas copy them.

mod actions;
mod ballot;
mod data_label;
mod fitness;
mod following;
mod guarantee;
mod history;
mod instance;
mod lineage;
mod position;
mod primary;
mod promotion;
mod repair;
mod repair_status;
mod replica;
mod replicated;
mod saved_state;
mod synchronous;
mod vote_count;

pub use history::History;
use history::Record;
pub use position::Position;
pub use repair_status::Progress;
pub use replicated::{Replicated, Source, Synchrony};
