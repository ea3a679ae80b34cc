//! What an agent says about itself.

mod grammar;
mod model;
pub mod structure;

pub use model::{AdvertisedAction, MAX_BYTES, Metadata, Parameter};
