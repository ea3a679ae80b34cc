//! The engine that applies the rules to an agent. The rules themselves are in `rules`, and see only a `Lab`.

mod campaign;
mod case;
mod contrast;
mod data;
mod description;
mod diagnostics;
mod disturbance;
mod disturbances;
mod engine;
mod experiment;
mod failure;
mod findings;
mod footprint;
mod lab;
mod lint;
mod matrix;
mod model;
pub mod own;
mod paths;
mod prelude;
mod recheck;
mod rule;
mod rules;
mod saving;
mod shrink;
mod survey;
mod usage;
mod variation;

pub use engine::check;
pub use lab::Options;
pub use lint::lint;
pub use recheck::rule_of;
pub use rules::{FAMILIES, all as rules};
pub use saving::by_id as step_by_id;
