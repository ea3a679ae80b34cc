//! Finds units that must all be apart and have too few nodes. A SAT solver needs exponential time
//! to prove that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use ocfkit_cib::{NodeIndex, Role};

use super::problem::{Conflict, ConstraintIndex, Requirement, UnitIndex, UnitPair};

/// With fewer rivals than this, the SAT solver is quick.
const MIN_RIVALS: usize = 6;

/// The anti-colocations and bans that hold for every role and go by node name.
pub struct Separations<'a> {
    constraints: &'a [Vec<Requirement>],
    /// By unit, the others that it must avoid, each with the constraint that says so.
    rivals: BTreeMap<UnitIndex, BTreeMap<UnitIndex, ConstraintIndex>>,
    bans: BTreeMap<UnitIndex, Vec<Ban<'a>>>,
}

struct Ban<'a> {
    constraint: ConstraintIndex,
    nodes: &'a [NodeIndex],
}

impl<'a> Separations<'a> {
    pub fn new(constraints: &'a [Vec<Requirement>], chosen: &[ConstraintIndex]) -> Self {
        let mut separations = Self {
            constraints,
            rivals: BTreeMap::new(),
            bans: BTreeMap::new(),
        };
        for &constraint in chosen {
            for requirement in &constraints[constraint] {
                separations.add(constraint, requirement);
            }
        }
        separations
    }

    fn add(&mut self, constraint: ConstraintIndex, requirement: &'a Requirement) {
        match requirement {
            Requirement::Apart(pair) if is_plain(pair) => {
                let first = pair.dependent.unit;
                let second = pair.primary.unit;
                self.rivals
                    .entry(first)
                    .or_default()
                    .insert(second, constraint);
                self.rivals
                    .entry(second)
                    .or_default()
                    .insert(first, constraint);
            }
            Requirement::Ban { side, nodes } if side.role == Role::Started => {
                self.bans
                    .entry(side.unit)
                    .or_default()
                    .push(Ban { constraint, nodes });
            }
            _ => {}
        }
    }

    /// The search is greedy, so `None` proves nothing.
    pub fn find_overcrowding(
        &self,
        node_count: usize,
        lost: Option<NodeIndex>,
        deadline: Instant,
    ) -> Option<Conflict> {
        for (&seed, rivals) in &self.rivals {
            if rivals.len() < MIN_RIVALS {
                continue;
            }
            if Instant::now() >= deadline {
                break;
            }
            // Units that are all rivals of each other, and the nodes that any of them may use.
            let mut clique = Vec::new();
            let mut usable_nodes = BTreeSet::new();
            for &unit in std::iter::once(&seed).chain(rivals.keys()) {
                if !clique
                    .iter()
                    .all(|member| self.rivals[&unit].contains_key(member))
                {
                    continue;
                }
                clique.push(unit);
                let is_usable =
                    |&node: &NodeIndex| Some(node) != lost && !self.is_banned(unit, node);
                usable_nodes.extend((0..node_count).filter(is_usable));
                if clique.len() > usable_nodes.len() {
                    return Some(self.conflict_among(&clique));
                }
            }
        }
        None
    }

    fn bans_of(&self, unit: UnitIndex) -> impl Iterator<Item = &Ban<'a>> {
        self.bans.get(&unit).into_iter().flatten()
    }

    fn is_banned(&self, unit: UnitIndex, node: NodeIndex) -> bool {
        self.bans_of(unit).any(|ban| ban.nodes.contains(&node))
    }

    fn conflict_among(&self, clique: &[UnitIndex]) -> Conflict {
        let mut involved = BTreeSet::new();
        for (position, &unit) in clique.iter().enumerate() {
            involved.extend(
                clique[..position]
                    .iter()
                    .map(|other| self.rivals[&unit][other]),
            );
            involved.extend(self.bans_of(unit).map(|ban| ban.constraint));
        }
        // One constraint for each pair and nothing else: without any of them, those two can share.
        let is_minimal = involved
            .iter()
            .all(|&constraint| matches!(self.constraints[constraint][..], [Requirement::Apart(_)]));
        Conflict {
            constraints: involved.into_iter().collect(),
            is_minimal,
        }
    }
}

fn is_plain(pair: &UnitPair) -> bool {
    pair.dependent.role == Role::Started
        && pair.primary.role == Role::Started
        && pair.places.is_none()
        && pair.dependent.unit != pair.primary.unit
}
