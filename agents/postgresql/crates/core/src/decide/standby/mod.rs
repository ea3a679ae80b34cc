//! The next step of a node that is not the primary: towards streaming from the primary, or without
//! one towards a final position that its peers can rely on.
//!
//! No step waits for the server or for a repair, so any action can take the next one, and none is
//! held up.

mod closed;
mod facts;
mod open;
mod planner;
mod step;

pub use facts::{
    ClusterFacts, StandbyDecision, StandbyFacts, StandbyStatus, is_routine, needs_history,
};
pub use step::decide;
