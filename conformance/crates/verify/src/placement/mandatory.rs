//! Turns the mandatory locations and colocations of a configuration into requirements.

use std::collections::{HashMap, HashSet};

use ocfkit_cib::{
    Cib, Colocation, INFINITY, Location, NodeIndex, ResourceIndex, ResourceRole, Role,
};
use ocfkit_source::document::Span;

use super::problem::{Requirement, UnitPair, UnitRole};

/// Stands for the id of a constraint in the bans that an opt-in cluster implies.
pub const OPT_IN: &str = "symmetric-cluster=false";

/// The constraint that a requirement comes from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub id: &'a str,
    pub span: &'a Span,
}

/// Every requirement of the configuration. Here the number of a unit is the index of its top-level
/// resource.
pub fn requirements(cib: &Cib) -> Vec<(Origin<'_>, Requirement)> {
    let enabled = cib
        .resource_indices()
        .map(|resource| cib.is_enabled(resource))
        .collect();
    let translator = Translator { cib, enabled };
    let mut requirements = Vec::new();
    for location in &cib.locations {
        if let Some(ban) = translator.ban(location) {
            let origin = Origin {
                id: &location.id,
                span: &location.span,
            };
            requirements.push((origin, ban));
        }
    }
    if let Some(origin) = opt_in_origin(cib) {
        for ban in translator.opt_in_bans() {
            requirements.push((origin, ban));
        }
    }
    for colocation in &cib.colocations {
        if let Some(requirement) = translator.colocation(colocation) {
            let origin = Origin {
                id: &colocation.id,
                span: &colocation.span,
            };
            requirements.push((origin, requirement));
        }
    }
    requirements
}

/// The property that makes the cluster opt-in, if the bans that follow from it are known.
fn opt_in_origin(cib: &Cib) -> Option<Origin<'_>> {
    let setting = cib.properties.get("symmetric-cluster")?;
    // A rule that could not be evaluated may be just what allows a node.
    if setting.as_bool() != Some(false) || !cib.is_fully_evaluated() || cib.nodes.is_empty() {
        return None;
    }
    Some(Origin {
        id: OPT_IN,
        span: &setting.span,
    })
}

struct Translator<'a> {
    cib: &'a Cib,
    /// `Cib::is_enabled` for each resource, which is too slow to ask for each constraint.
    enabled: Vec<bool>,
}

impl Translator<'_> {
    /// Whether the resource must be placed in this role, as one with the rest of its unit.
    fn takes_part(&self, resource: ResourceIndex, role: Role) -> bool {
        let cib = self.cib;
        let is_kept_from_role = role == Role::Promoted
            && cib.is_promotable(resource)
            && !cib.is_ever_promoted(resource);
        self.enabled[resource] && !cib.is_loosely_grouped(resource) && !is_kept_from_role
    }

    fn unit_role(&self, side: ResourceRole) -> UnitRole {
        let has_roles = self.cib.is_promotable(side.resource);
        UnitRole {
            unit: self.cib.top_level(side.resource),
            role: if has_roles { side.role } else { Role::Started },
        }
    }

    fn ban(&self, location: &Location) -> Option<Requirement> {
        let nodes: Vec<NodeIndex> = location
            .scores
            .iter()
            .filter(|entry| entry.score <= -INFINITY)
            .map(|entry| entry.node)
            .collect();
        if nodes.is_empty() || !self.takes_part(location.resource, location.role) {
            return None;
        }
        // Pacemaker ignores a ban of the promoted role on what has none, and takes a ban of the
        // unpromoted role for one of every instance.
        let role = match location.role {
            Role::Promoted if !self.cib.is_promotable(location.resource) => return None,
            Role::Promoted => Role::Promoted,
            Role::Started | Role::Unpromoted => Role::Started,
        };
        let unit = self.cib.top_level(location.resource);
        Some(Requirement::Ban {
            side: UnitRole { unit, role },
            nodes,
        })
    }

    /// Bans each unit from the nodes that no location allows it.
    fn opt_in_bans(&self) -> Vec<Requirement> {
        let cib = self.cib;
        let mut allowed: HashMap<ResourceIndex, HashSet<NodeIndex>> = HashMap::new();
        for location in &cib.locations {
            if self.takes_part(location.resource, location.role) {
                let entries = location.scores.iter().filter(|entry| entry.score >= 0);
                let nodes = allowed.entry(cib.top_level(location.resource)).or_default();
                nodes.extend(entries.map(|entry| entry.node));
            }
        }
        let mut bans = Vec::new();
        for unit in cib.resource_indices() {
            if cib.is_top_level(unit) && self.enabled[unit] {
                let allowed = allowed.remove(&unit).unwrap_or_default();
                bans.push(Requirement::Ban {
                    side: UnitRole {
                        unit,
                        role: Role::Started,
                    },
                    nodes: cib
                        .node_indices()
                        .filter(|node| !allowed.contains(node))
                        .collect(),
                });
            }
        }
        bans
    }

    fn colocation(&self, colocation: &Colocation) -> Option<Requirement> {
        let is_apart = colocation.is_mandatory_apart();
        let takes_part = |side: ResourceRole| self.takes_part(side.resource, side.role);
        let is_binding = (is_apart || colocation.is_mandatory_together())
            && takes_part(colocation.dependent)
            && takes_part(colocation.primary)
            && self.cib.is_in_effect(colocation);
        if !is_binding {
            return None;
        }
        let dependent = self.unit_role(colocation.dependent);
        let primary = self.unit_role(colocation.primary);
        // Within one unit, a colocation matters only if it keeps two of the members apart.
        let separates_members =
            is_apart && colocation.dependent.resource != colocation.primary.resource;
        if dependent.role == Role::Unpromoted || (dependent == primary && !separates_members) {
            return None;
        }
        let places = if colocation.is_by_node_name() {
            None
        } else {
            Some(self.places_by(&colocation.node_attribute)?)
        };
        let pair = UnitPair {
            dependent,
            primary,
            places,
        };
        Some(if is_apart {
            Requirement::Apart(pair)
        } else {
            Requirement::Together(pair)
        })
    }

    /// By node, the first node with the same value of the attribute. `None` if no node has it,
    /// since a running cluster may set it.
    fn places_by(&self, attribute: &str) -> Option<Vec<usize>> {
        let values: Vec<Option<&str>> = self
            .cib
            .nodes
            .iter()
            .map(|node| node.attribute(attribute))
            .collect();
        if values.iter().all(Option::is_none) {
            return None;
        }
        let first_with = |value: &Option<&str>| values.iter().position(|other| other == value);
        values.iter().map(first_with).collect()
    }
}
