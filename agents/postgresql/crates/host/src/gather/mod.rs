//! Finding out about the real node. Nothing here changes the server or the cluster.

pub mod archive;
pub mod config;
pub mod control;
mod data_directory;
pub mod log;
pub mod mistakes;
pub mod mounts;
pub mod notes;
mod policy;
mod questions;
pub mod rollback;
mod server;
pub mod setup;
pub mod source;
pub mod survey;
pub mod wal;

pub use server::steady_server;
