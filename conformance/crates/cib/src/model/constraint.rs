//! Constraints and fencing levels.
//!
//! A constraint with sets, tags or a pattern becomes one of these for each resource or pair of
//! resources, all with the same id.

use ocfkit_ocf::Action;
use ocfkit_source::document::Span;

use super::keywords::Role;
use super::node::{NAME_ATTRIBUTE, NodeIndex};
use super::resource::ResourceIndex;
use super::setting::INFINITY;

pub struct Location {
    pub id: String,
    pub span: Span,
    pub resource: ResourceIndex,
    pub role: Role,
    pub scores: Vec<NodeScore>,
}

/// How much a location constraint draws its resource to one node.
#[derive(Clone, Copy)]
pub struct NodeScore {
    pub node: NodeIndex,
    pub score: i64,
}

pub struct Colocation {
    pub id: String,
    pub span: Span,
    /// The resource that is placed according to the other: `rsc`.
    pub dependent: ResourceRole,
    /// The resource that is placed first: `with-rsc`.
    pub primary: ResourceRole,
    pub score: i64,
    /// Nodes that have the same value of this attribute count as one place.
    pub node_attribute: String,
}

impl Colocation {
    pub fn is_mandatory_together(&self) -> bool {
        self.score >= INFINITY
    }

    pub fn is_mandatory_apart(&self) -> bool {
        self.score <= -INFINITY
    }

    /// Whether each node is a place of its own, as it is by default.
    pub fn is_by_node_name(&self) -> bool {
        self.node_attribute == NAME_ATTRIBUTE
    }
}

/// One side of a colocation.
#[derive(Clone, Copy, PartialEq)]
pub struct ResourceRole {
    pub resource: ResourceIndex,
    pub role: Role,
}

pub struct Order {
    pub id: String,
    pub span: Span,
    pub first: ResourceAction,
    pub then: ResourceAction,
    pub mandatory: bool,
    pub symmetrical: bool,
}

/// One side of an order.
pub struct ResourceAction {
    pub resource: ResourceIndex,
    pub action: Action,
}

impl ResourceAction {
    /// Whether it is the action `fence`, which was proposed for orders and no release accepts.
    pub fn is_fence(&self) -> bool {
        self.action.name() == "fence"
    }

    pub fn is_start_or_promote(&self) -> bool {
        matches!(self.action, Action::Start | Action::Promote)
    }
}

/// An entry of the fencing topology: devices that must all succeed in order to fence a target.
pub struct FencingLevel {
    /// Levels are tried in the order of this number.
    pub index: u32,
    pub targets: Vec<NodeIndex>,
    pub devices: Vec<ResourceIndex>,
}
