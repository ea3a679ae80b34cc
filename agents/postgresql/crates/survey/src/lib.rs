//! What the PostgreSQL agent shares with `ocfkit-pg`. The two are installed together, so none of
//! this is an interface.

mod policy;
mod survey;

pub use policy::Policy;
pub use survey::{
    LastPromotion, LogicalSlot, REQUEST_VARIABLE, RETRYING, SURVEY_ACTION, ServerReport, Survey,
    SurveyRequest,
};
