//! A model of a Pacemaker cluster's configuration, the CIB.
//!
//! [`source`] reads a file, either CIB XML or a compiled Puppet catalog. Every format first becomes
//! CIB elements, from which [`Cib::read`] makes the model: a [`Cib`] with its [`Node`]s,
//! [`Resource`]s and constraints. In the other direction, [`build`] makes the elements that define
//! a resource, and [`syntax`] writes such a definition for pcs, crmsh or Puppet.

pub mod build;
pub mod builtin_fence_agent;
mod model;
mod puppet;
mod read;
pub mod source;
pub mod syntax;
mod unknown_elements;

pub use model::cib::Cib;
pub use model::constraint::{
    Colocation, FencingLevel, Location, NodeScore, Order, ResourceAction, ResourceRole,
};
pub use model::keywords::{
    AgentClass, NoQuorumPolicy, OnFail, PlacementStrategy, ROLE_NAMES, Requires, Role,
};
pub use model::node::{Node, NodeIndex, NodeKind};
pub use model::resource::{Operation, Resource, ResourceIndex, ResourceVariant};
pub use model::setting::{INFINITY, Setting, Settings, parse_score};
