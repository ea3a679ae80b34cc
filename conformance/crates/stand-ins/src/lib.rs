//! Stand-ins for the cluster tools that agents call. ocfkit acts as one when run under its name.
//!
//! They answer as the chosen Pacemaker does in a cluster of two nodes, of which only ours runs the resource.
//! `tests/cli/differential` holds them against the real ones.

mod arguments;
mod attrd_updater;
mod attributes;
mod cibadmin;
mod crm_attribute;
mod crm_master;
mod crm_mon;
mod crm_node;
mod crm_resource;
mod minor;
mod program;
mod reply;
mod stand_ins;
mod state;
mod status;
mod xpath;

pub use attributes::Attributes;
pub use program::{is_stand_in, main};
pub use stand_ins::{StandIns, install, point_at_stand_ins};
pub use state::{SimulatedCluster, ToolCall};
