//! Finds resource agents, and lets those that are not installed run as if they were.
//!
//! [`Agent::find`] turns a path or a name such as `ocf:heartbeat:Dummy` into an [`Agent`]. One that
//! lies in a checkout may be a template, or load libraries from where they will be installed; it
//! then runs from a [`Stage`], a temporary directory laid out as `make install` would. A [`Search`]
//! tells the agents in a directory from its other files. Nothing here runs an agent.

mod agent;
mod file_index;
mod file_role;
mod layout;
mod libraries;
mod link_tree;
mod script_index;
mod script_text;
mod search;
mod shell_variables;
mod signs;
mod sourced_scripts;
mod stage;
mod template;
mod tree;

pub use agent::{Agent, is_unmet_dependency};
pub use file_index::forget_listings;
pub use libraries::Library;
pub use search::Search;
pub use sourced_scripts::SourcedScripts;
pub use stage::Stage;
