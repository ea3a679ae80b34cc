//! Nodes, resources and constraints.

pub mod cib;
pub mod constraint;
pub mod keywords;
pub mod node;
pub mod resource;
pub mod setting;
