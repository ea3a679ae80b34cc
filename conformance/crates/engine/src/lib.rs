//! Runs rules on an agent, and turns their results into findings. It knows no rule itself: those are in
//! the crate `ocfkit-rules`, which hands them over as a [`RuleSet`].
//!
//! A check begins with a [`Survey`], one life cycle that shows how the agent must be run. Each [`Rule`]
//! then gets a [`RuleContext`], from which it opens fresh sandboxes, each a [`Case`]. Whatever varies an
//! agent's input or its world is an [`Experiment`].

mod check;
mod context;
pub mod diagnostics;
mod disturbance;
mod experiment;
mod lint;
mod metadata_rules;
mod outcome;
pub mod own;
mod paths;
mod reporting;
mod rule;
mod rule_set;
mod scheduler;
mod survey;
mod targets;

pub use context::{AgentInfo, Case, CheckOptions, RuleContext};
pub use disturbance::{Footprint, Generator, Launched, ResourceParts, Usage};
pub use experiment::{
    DisturbanceFamily, Experiment, OTHER_PROCESS, ObservedCall, Priority, Recording, Tolerance,
    bystander_label, step_by_id,
};
pub use outcome::{
    ANY_VARIATION, AttemptResult, Expected, Failure, INVENTED_ACTION, NotPassed, RuleResult,
    RuleResultExt, combine, failures_in,
};
pub use paths::{PathKind, PathParameter};
pub use rule::{Check, Rule};
pub use rule_set::{RuleFamily, RuleSet};
pub use survey::Survey;
pub use targets::Targets;
