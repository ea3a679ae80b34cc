//! What an agent says about itself.

mod grammar;
mod model;
mod parameter_type;
pub mod structure;

pub use model::{AdvertisedAction, MAX_BYTES, Metadata, Parameter};
pub use parameter_type::ParameterType;
