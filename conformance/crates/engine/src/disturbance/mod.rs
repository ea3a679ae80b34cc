//! Disturbances: the experiments that follow from what an agent was seen to use, and that every invariant judges.

mod campaign;
mod footprint;
mod plan;
mod usage;

pub use campaign::Campaign;
pub use footprint::{Footprint, ResourceParts};
pub use plan::{Generator, Planner};
pub use usage::{Launched, Usage};
