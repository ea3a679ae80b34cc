//! Cluster configurations: one model, which every format reaches through CIB elements.

pub mod build;
mod constraints;
mod model;
mod names;
mod puppet;
mod read;
mod rule;
pub mod source;
pub mod syntax;
mod unknown;

pub use model::{
    Cib, Colocation, INFINITY, Kind, Level, Location, Node, Operation, Order, Resource, Role,
    Setting, Settings, score,
};
