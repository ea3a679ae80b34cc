//! The PostgreSQL agent on a real node: `gather` reads the server and the cluster, `act` changes
//! them, and [`worker`] does what outlasts an action. [`agent`] maps Pacemaker's actions to the
//! procedures of `ocfkit-pg-core`.

mod account;
mod act;
pub mod agent;
mod conninfo;
mod file_io;
mod gather;
mod local_node;
mod messages;
mod migrate;
mod parameters;
mod paths;
mod processes;
mod session;
mod sql;
mod versioned;
mod volumes;
pub mod worker;

pub use parameters::Postgres;
