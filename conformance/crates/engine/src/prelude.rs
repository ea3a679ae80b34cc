//! All that a rule sees.

pub use ocfkit_driver::{
    Call, Environment, Harm, HostState, LASTING, MetadataCall, PidFile, SecretLeak, Step,
    Transcript, name_processes,
};
pub use ocfkit_findings::Level;
pub use ocfkit_ocf::metadata::{Metadata, Parameter};
pub use ocfkit_ocf::{Action, CloneMode, Code, Fault, Op, State, duration};
pub use ocfkit_sandbox::scratch::DIR;
pub use ocfkit_sandbox::{HostObject, ObjectKind, Process, Termination};
pub use ocfkit_source::document::Flaw;

pub use crate::attempts::{ANYTHING, Fate};
pub use crate::case::Case;
pub use crate::contrast::{Aspect, Mark, Marks};
pub use crate::diagnostics::{Diagnostic, Gravity, among as diagnostics_among};
pub use crate::disturbance::Tolerance;
pub use crate::experiment::{
    ExperimentRun, FALSE_WORD, OTHER_PROCESS, ObservedCall, bystander_label,
};
pub use crate::failure::{Amend, Failure, NotPassed, RuleResult};
pub use crate::footprint::{Footprint, Parts};
pub use crate::lab::RuleContext;
pub use crate::matrix::INVENTED;
pub use crate::model::Model;
pub use crate::paths::{Leads, PathInput};
pub use crate::rule::{Check, Rule};
pub use crate::shrink::scripts as scripts_for;
pub use crate::territory::Territory;
pub use crate::variation::Mistake;
