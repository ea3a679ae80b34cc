//! Stand-ins for the cluster tools that agents call. ocfkit acts as one when run under its name.
//!
//! They answer as Pacemaker 2.1.5 does in a cluster of two nodes, of which only ours runs the resource.

mod arguments;
mod attrd_updater;
mod cibadmin;
mod crm_attribute;
mod crm_mon;
mod crm_node;
mod crm_resource;
mod program;
mod stand_ins;
mod state;
mod xpath;

pub use program::{NAMES, main};
pub use stand_ins::{StandIns, install, point_at_stand_ins};
pub use state::{Attributes, Cluster, ToolCall};
