//! The one place where the real server and the cluster are changed.

mod archive;
mod dispatch;
mod files;
mod launch;
mod logical;
mod mistakes;
mod repair;
mod replication;
mod role;
mod signals;
mod slots;
mod unlogged;

pub use replication::refresh_password;
pub use signals::reload;
