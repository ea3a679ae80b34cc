//! What a rule works with.

mod agent_info;
mod case;
mod check_context;
mod earlier_calls;
mod known_ids;
mod lasting_processes;
mod options;
mod rule_context;

pub use agent_info::AgentInfo;
pub use case::Case;
pub use check_context::CheckContext;
pub use known_ids::KnownIds;
pub use options::CheckOptions;
pub use rule_context::{RuleContext, RuleRun};
