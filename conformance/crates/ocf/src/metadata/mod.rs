//! What an agent says about itself in answer to `meta-data`.

mod advertised_action;
mod document;
mod grammar;
mod parameter;
mod parameter_type;
pub mod structure;

pub use advertised_action::AdvertisedAction;
pub use document::{ActionRole, MAX_BYTES, Metadata};
pub use parameter::Parameter;
pub use parameter_type::ParameterType;
