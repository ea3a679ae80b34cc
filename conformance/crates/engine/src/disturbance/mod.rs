//! Disturbances: the experiments that follow from what an agent was seen to use, and that every
//! invariant judges.

mod branch;
mod feedback;
mod footprint;
mod judge;
mod observations;
mod plan;
mod played;
mod recorder;
mod search;

pub use branch::DisturbanceGenerator;
pub use footprint::{Footprint, ResourceParts};
pub use judge::InvariantJudge;
pub use observations::{Launched, Observations};
pub use plan::{DisturbancePlan, Planner};
pub use played::PlayedDisturbances;
pub use recorder::{Listener, PlayedCount};
pub use search::{play_only, search};
