//! Splits a configuration into placement problems that are independent of each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use ocfkit_cib::{Cib, ResourceIndex};
use petgraph::unionfind::UnionFind;

use super::mandatory::{self, Origin};
use super::problem::{ConstraintIndex, Promotion, Requirement, Unit, UnitIndex};
use super::solver::Solver;

/// The most nodes that are assumed when a configuration lists none.
const MAX_ASSUMED_NODES: usize = 32;

/// Resources that constraints tie to each other, and to no others.
pub struct Component<'a> {
    pub cib: &'a Cib,
    /// By unit, its top-level resource.
    pub resources: Vec<ResourceIndex>,
    /// By constraint, what it requires.
    pub constraints: Vec<Vec<Requirement>>,
    /// By constraint, its id and where it is written.
    pub origins: Vec<Origin<'a>>,
    units_by_resource: HashMap<ResourceIndex, UnitIndex>,
    constraints_by_id: HashMap<&'a str, ConstraintIndex>,
}

pub fn find_components(cib: &Cib) -> Vec<Component<'_>> {
    let requirements = mandatory::requirements(cib);
    let mut ties = UnionFind::new(cib.resources.len());
    for (_, requirement) in &requirements {
        if let [dependent, primary] = requirement.sides()[..] {
            ties.union(dependent.unit, primary.unit);
        }
    }
    let mut components = BTreeMap::new();
    for (origin, requirement) in requirements {
        let root = ties.find_mut(requirement.sides()[0].unit);
        let component = components
            .entry(root)
            .or_insert_with(|| Component::new(cib));
        component.add(origin, requirement);
    }
    components.into_values().collect()
}

impl<'a> Component<'a> {
    fn new(cib: &'a Cib) -> Self {
        Self {
            cib,
            resources: Vec::new(),
            constraints: Vec::new(),
            origins: Vec::new(),
            units_by_resource: HashMap::new(),
            constraints_by_id: HashMap::new(),
        }
    }

    /// Takes a requirement whose units are numbered by resource, and numbers them from 0.
    fn add(&mut self, origin: Origin<'a>, mut requirement: Requirement) {
        for side in requirement.sides_mut() {
            let resource = side.unit;
            side.unit = *self.units_by_resource.entry(resource).or_insert_with(|| {
                self.resources.push(resource);
                self.resources.len() - 1
            });
        }
        let constraint = *self.constraints_by_id.entry(origin.id).or_insert_with(|| {
            self.origins.push(origin);
            self.constraints.push(Vec::new());
            self.constraints.len() - 1
        });
        self.constraints[constraint].push(requirement);
    }

    pub fn solver(&self, deadline: Instant) -> Solver<'_> {
        let units: Vec<Unit> = self
            .resources
            .iter()
            .map(|&resource| unit_for(self.cib, resource))
            .collect();
        let node_count = if self.cib.nodes.is_empty() {
            MAX_ASSUMED_NODES.min(units.len() + 1)
        } else {
            self.cib.nodes.len()
        };
        Solver::new(&units, node_count, &self.constraints, deadline)
    }

    pub fn all_constraints(&self) -> Vec<ConstraintIndex> {
        (0..self.constraints.len()).collect()
    }

    pub fn sorted_ids(&self, constraints: &[ConstraintIndex]) -> Vec<&'a str> {
        let ids: BTreeSet<&str> = constraints
            .iter()
            .map(|&constraint| self.origins[constraint].id)
            .collect();
        ids.into_iter().collect()
    }

    /// By unit, the id of its resource.
    pub fn resource_ids(&self) -> impl Iterator<Item = &'a str> {
        self.resources.iter().map(|&resource| self.cib.id(resource))
    }
}

fn unit_for(cib: &Cib, resource: ResourceIndex) -> Unit {
    let promotion = if !cib.is_ever_promoted(resource) {
        Promotion::Never
    } else if cib.promoted_max(resource) == Some(1) {
        Promotion::ExactlyOne
    } else {
        Promotion::AtLeastOne
    };
    Unit {
        runs_on_one_node: !cib.is_cloned(resource) || cib.meta(resource, "clone-max") == Some("1"),
        promotion,
    }
}
