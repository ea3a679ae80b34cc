//! Reads and edits `ocfkit.toml`, and reads recipes.
//!
//! A [`Suite`] lists the agents of a project. Each agent, or each of its parameter sets, becomes a
//! [`SubjectConfig`]: how to run it, its own tests, and which failures are waived. [`Recipes`] say
//! in the same format how to start installed agents.

pub mod editing;
mod entry;
pub mod packages;
mod recipes;
mod steps;
mod subject_config;
mod suite;
mod waivers;

pub use recipes::{Recipe, Recipes};
pub use steps::require_rule_of_check;
pub use subject_config::SubjectConfig;
pub use suite::{FILE_NAME, Suite, parse_test};
