//! Runs rules on an agent, and turns their results into findings. It knows no rule itself: those
//! are in the crate `ocfkit-rules`, which hands them over as a [`RuleSet`].
//!
//! A check begins with a [`FirstLifeCycle`], one life cycle that shows how the agent must be run.
//! Each [`Rule`] then gets a [`RuleContext`], from which it opens fresh sandboxes, each a [`Case`].
//! Whatever varies an agent's input or its world is an [`Experiment`].

mod check;
mod context;
pub mod diagnostics;
mod disturbance;
mod experiment;
mod first_life_cycle;
mod lint;
mod metadata_rules;
mod outcome;
pub mod own_tests;
mod paths;
mod progress;
mod reporting;
mod rule;
mod rule_set;
mod scheduler;
mod targets;

pub use context::{AgentInfo, Case, CheckOptions, Markers, RuleContext};
pub use disturbance::{DisturbanceGenerator, Footprint, Launched, Observations, ResourceParts};
pub use experiment::{
    DisturbanceTarget, Experiment, Impact, OTHER_PROCESS, ObservedCall, Priority, Recording,
    bystander_label, step_by_id,
};
pub use first_life_cycle::FirstLifeCycle;
pub use outcome::{
    ANY_VARIATION, AttemptResult, Expected, Failure, INVENTED_ACTION, NotPassed, RuleResult,
    RuleResultExt, combine, failures_in,
};
pub use paths::{PathKind, PathParameter};
pub use progress::ProgressEvent;
pub use rule::{Check, Rule};
pub use rule_set::{RuleFamily, RuleSet};
pub use targets::Targets;
