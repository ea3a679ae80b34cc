//! All that a rule sees.

pub use super::attempts::{ANYTHING, Fate};
pub use super::case::Case;
pub use super::contrast::{Aspect, Mark, Marks};
pub use super::diagnostics::{Diagnostic, Gravity, among as diagnostics_among};
pub use super::disturbance::Kind;
pub use super::experiment::{Experiment, FALSE_WORD, OTHER_PROCESS, Step, bystander_label};
pub use super::failure::{Amend, Failure, Halt, Judged};
pub use super::footprint::{Footprint, Parts};
pub use super::lab::Lab;
pub use super::matrix::INVENTED;
pub use super::model::Model;
pub use super::paths::{Leads, PathInput};
pub use super::rule::{Check, Rule};
pub use super::shrink::scripts as scripts_for;
pub use super::territory::Territory;
pub use super::variation::Mistake;
pub use crate::document::Flaw;
pub use crate::driver::{
    Call, DIR, Description, Harm, LASTING, Leak, Mode, Move, PidFile, Sight, Transcript, Variables,
    name_processes,
};
pub use crate::finding::Level;
pub use crate::metadata::{Metadata, Parameter};
pub use crate::ocf::{Action, Code, Fault, Op, State, duration};
pub use crate::sandbox::{Ending, Holding, Process, Sort};
