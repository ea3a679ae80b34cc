//! Stand-ins for the Pacemaker tools that agents call. ocfkit acts as one when run under its name.
//!
//! They answer as the chosen release does in a cluster of two nodes, of which only ours runs the
//! resource. The driver calls [`install`], describes the [`SimulatedCluster`] through
//! [`StandIns`], and reads back each [`ToolCall`] and the [`Attributes`] that the agent has set.
//! [`main`] is one run of a tool. `tests/cli/differential` compares them with the real ones.

mod arguments;
mod attributes;
mod cluster;
mod control;
mod output;
mod program;
mod state_dir;
mod status;
mod syntax;
mod tools;
mod xpath;

pub use attributes::Attributes;
pub use cluster::{SimulatedCluster, ToolCall};
pub use control::{StandIns, install, point_at_stand_ins};
pub use program::{is_stand_in, main};
