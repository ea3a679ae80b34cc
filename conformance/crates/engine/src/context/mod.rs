//! What a rule works with.

mod agent_info;
mod case;
mod check_context;
mod earlier_calls;
mod known_ids;
mod known_lines;
mod lasting_processes;
mod opening;
mod options;
mod rule_context;
mod run_mode;
mod trial;

pub use agent_info::AgentInfo;
pub use case::Case;
pub use check_context::CheckContext;
pub use known_ids::KnownIds;
pub use known_lines::CallSignature;
pub use options::CheckOptions;
pub use rule_context::{RuleContext, RuleRun};
pub use run_mode::RunMode;
pub use trial::Markers;
