//! Disturbances: the experiments that follow from what an agent was seen to use, and that every
//! invariant judges.

mod footprint;
mod judge;
mod observations;
mod plan;
mod played;

pub use footprint::{Footprint, ResourceParts};
pub use judge::InvariantJudge;
pub use observations::{Launched, Observations};
pub use plan::{DisturbanceGenerator, DisturbancePlan, Planner};
pub use played::{PlayedCount, PlayedDisturbances};
