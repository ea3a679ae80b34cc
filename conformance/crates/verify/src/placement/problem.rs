//! The terms in which a placement problem and its answer are stated.

use std::collections::BTreeSet;

use ocfkit_cib::{NodeIndex, Role};

/// A position among the units of a problem.
pub type UnitIndex = usize;
/// A position among the constraints of a problem.
pub type ConstraintIndex = usize;

/// What is placed as a whole: a top-level primitive, group, clone or bundle.
#[derive(Clone, Copy)]
pub struct Unit {
    pub runs_on_one_node: bool,
    pub promotion: Promotion,
}

/// How many instances of a unit are promoted.
#[derive(Clone, Copy, PartialEq)]
pub enum Promotion {
    /// The unit has no roles, so that every role means any instance.
    Never,
    ExactlyOne,
    AtLeastOne,
}

/// The instances of a unit that have a role.
#[derive(Clone, Copy, PartialEq)]
pub struct UnitRole {
    pub unit: UnitIndex,
    pub role: Role,
}

/// One thing that a constraint demands. A constraint with sets or a pattern has many.
pub enum Requirement {
    Ban {
        side: UnitRole,
        nodes: Vec<NodeIndex>,
    },
    /// The dependent runs only where the primary does.
    Together(UnitPair),
    Apart(UnitPair),
}

pub struct UnitPair {
    pub dependent: UnitRole,
    pub primary: UnitRole,
    /// By node, a number that is the same for nodes which count as one place. Without it, each node
    /// is a place of its own.
    pub places: Option<Vec<usize>>,
}

impl UnitPair {
    pub fn is_same_place(&self, node: NodeIndex, other: NodeIndex) -> bool {
        match &self.places {
            Some(places) => places[node] == places[other],
            None => node == other,
        }
    }
}

impl Requirement {
    pub fn sides(&self) -> Vec<UnitRole> {
        match self {
            Self::Ban { side, .. } => vec![*side],
            Self::Together(pair) | Self::Apart(pair) => vec![pair.dependent, pair.primary],
        }
    }

    pub fn sides_mut(&mut self) -> Vec<&mut UnitRole> {
        match self {
            Self::Ban { side, .. } => vec![side],
            Self::Together(pair) | Self::Apart(pair) => {
                vec![&mut pair.dependent, &mut pair.primary]
            }
        }
    }
}

pub enum Answer {
    Feasible {
        /// The nodes of one placement that works.
        used_nodes: BTreeSet<NodeIndex>,
    },
    Infeasible(Conflict),
    OutOfTime,
}

impl Answer {
    pub fn is_infeasible(&self) -> bool {
        matches!(self, Self::Infeasible(_))
    }
}

/// Constraints that cannot all hold.
pub struct Conflict {
    pub constraints: Vec<ConstraintIndex>,
    /// Whether it is known that without any one of them, the rest can hold.
    pub is_minimal: bool,
}
