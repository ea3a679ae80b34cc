//! Source trees and staging trees: which files are agents, and how those run before they are installed.

mod agent;
mod code;
mod libraries;
mod links;
mod project;
mod recognise;
mod search;
mod stage;
mod template;

pub use agent::Agent;
pub use project::{Home, forget_listings, is_unmet_dependency};
pub use search::Search;
pub use stage::{Layout, Stage};
pub use template::{installed_name, is_template, or_template};
