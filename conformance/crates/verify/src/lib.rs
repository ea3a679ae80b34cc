//! Checks the configuration of a Pacemaker cluster, without a cluster: `ocfkit verify`.
//!
//! [`load`] reads a configuration in any format, and has crmsh or pcs convert what is in their
//! languages. [`verify()`] asks the agents that it names for their metadata, and applies [`RULES`].
//! Each file in `rules/` describes some rules and checks them. `placement/` finds contradictions
//! among constraints with a SAT solver.

mod agent_library;
mod context;
mod fence_targets;
mod known_options;
mod location_scores;
mod pasted;
mod placement;
mod rules;
mod verify;

pub use rules::RULES;
pub use rules::understood::UNDERSTOOD;
pub use verify::{TIME_LIMIT, Verification, VerifyOptions, load, scenario_warnings, verify};
