//! Lists the [`HostObject`](crate::HostObject)s that exist in a sandbox, from inside it.

pub mod files;
mod firewall;
pub mod kernel;
pub mod mounts;
pub mod network;
mod routing;
pub mod sockets;
