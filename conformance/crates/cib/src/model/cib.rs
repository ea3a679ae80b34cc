//! A whole configuration, and the questions that take more than one of its parts to answer.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::Flaw;

use super::constraint::{Colocation, FencingLevel, Location, Order, ResourceRole};
use super::keywords::{Role, is_stopped_role};
use super::node::{Node, NodeIndex};
use super::resource::{Resource, ResourceIndex, ResourceVariant};
use super::setting::Settings;

/// A cluster's configuration, with templates and references resolved.
#[derive(Default)]
pub struct Cib {
    pub nodes: Vec<Node>,
    pub properties: Settings,
    pub resource_defaults: Settings,
    pub operation_defaults: Settings,
    /// Parents come before their children.
    pub resources: Vec<Resource>,
    pub locations: Vec<Location>,
    pub colocations: Vec<Colocation>,
    pub orders: Vec<Order>,
    pub fencing_levels: Vec<FencingLevel>,
    /// The name of the designated controller, if the file records a running cluster.
    pub controller: Option<String>,
    /// References to nothing, and values that cannot be read.
    pub mistakes: Vec<Flaw>,
    /// What cannot be evaluated without a running cluster.
    pub unevaluated: Vec<Flaw>,
    /// What bears on the cluster, and could not be read at all.
    pub unread: Vec<Flaw>,
    /// Settings that have another value too, with nothing to say which wins.
    pub conflicting_settings: Vec<Flaw>,
    /// The top-level resources with a location rule that only a running cluster can evaluate.
    pub placed_at_run_time: HashSet<ResourceIndex>,
    pub(crate) resources_by_id: HashMap<String, ResourceIndex>,
}

impl Cib {
    /// Whether it has nothing that Pacemaker could run.
    pub fn is_empty(&self) -> bool {
        !self.resources.iter().any(|resource| {
            matches!(
                resource.variant,
                ResourceVariant::Primitive | ResourceVariant::Bundle
            )
        })
    }

    /// Whether nothing is left out that could change a score.
    pub fn is_fully_evaluated(&self) -> bool {
        self.unevaluated.is_empty() && self.unread.is_empty()
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties
            .get(name)
            .map(|setting| setting.value.as_str())
    }

    /// The names and values of all resources' parameters.
    pub fn parameters(&self) -> impl Iterator<Item = (&String, &String)> {
        self.resources
            .iter()
            .flat_map(|resource| &resource.parameters)
            .map(|(name, setting)| (name, &setting.value))
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::from_pairs(self.parameters())
    }

    pub fn node_indices(&self) -> Range<NodeIndex> {
        0..self.nodes.len()
    }

    pub fn find_node(&self, name: &str) -> Option<NodeIndex> {
        self.nodes
            .iter()
            .position(|node| node.name.eq_ignore_ascii_case(name))
    }

    /// Whether it is the name of a node that a bundle makes for one of its containers.
    pub fn is_bundle_node(&self, name: &str) -> bool {
        let Some((id, replica)) = name.rsplit_once('-') else {
            return false;
        };
        let is_bundle = |index: ResourceIndex| self.variant(index) == ResourceVariant::Bundle;
        replica.parse::<u32>().is_ok() && self.find_resource(id).is_some_and(is_bundle)
    }

    pub fn resource_indices(&self) -> Range<ResourceIndex> {
        0..self.resources.len()
    }

    pub fn find_resource(&self, id: &str) -> Option<ResourceIndex> {
        self.resources_by_id.get(id).copied()
    }

    pub fn id(&self, resource: ResourceIndex) -> &str {
        &self.resources[resource].id
    }

    pub fn variant(&self, resource: ResourceIndex) -> ResourceVariant {
        self.resources[resource].variant
    }

    pub fn primitives(&self) -> impl Iterator<Item = (ResourceIndex, &Resource)> {
        self.resources
            .iter()
            .enumerate()
            .filter(|(_, resource)| resource.variant == ResourceVariant::Primitive)
    }

    pub fn fence_devices(&self) -> impl Iterator<Item = (ResourceIndex, &Resource)> {
        self.primitives()
            .filter(|(_, resource)| resource.is_fence_device())
    }

    /// The resource itself, its parent and so on, as with `Path::ancestors`.
    pub fn ancestors(&self, resource: ResourceIndex) -> impl Iterator<Item = ResourceIndex> {
        std::iter::successors(Some(resource), |&child| self.resources[child].parent)
    }

    /// The outermost group, clone or bundle around the resource, or else the resource itself.
    pub fn top_level(&self, resource: ResourceIndex) -> ResourceIndex {
        self.ancestors(resource).last().unwrap_or(resource)
    }

    pub fn is_top_level(&self, resource: ResourceIndex) -> bool {
        self.resources[resource].parent.is_none()
    }

    /// The primitives beneath the resource, or the resource itself if it is one.
    pub fn primitives_in(&self, resource: ResourceIndex) -> Vec<ResourceIndex> {
        if self.variant(resource) == ResourceVariant::Primitive {
            return vec![resource];
        }
        let children = &self.resources[resource].children;
        children
            .iter()
            .flat_map(|&child| self.primitives_in(child))
            .collect()
    }

    /// The meta-attributes that bear on a resource, the strongest first.
    fn meta_sets(&self, resource: ResourceIndex) -> impl Iterator<Item = &Settings> {
        self.ancestors(resource)
            .map(|ancestor| &self.resources[ancestor].meta)
            .chain([&self.resource_defaults])
    }

    /// A meta-attribute that no rule governs, inherited from parents and defaults.
    pub fn meta(&self, resource: ResourceIndex, name: &str) -> Option<&str> {
        self.meta_sets(resource)
            .filter_map(|set| set.get(name))
            .find(|setting| !setting.conditional)
            .map(|setting| setting.value.as_str())
    }

    pub fn meta_flag(&self, resource: ResourceIndex, name: &str) -> Option<bool> {
        self.meta(resource, name)
            .and_then(ocfkit_ocf::parse_boolean)
    }

    /// Whether a meta-attribute is set or inherited, even if only under a rule.
    pub fn has_meta(&self, resource: ResourceIndex, name: &str) -> bool {
        self.meta_sets(resource).any(|set| set.contains_key(name))
    }

    /// Whether `target-role` lets the resource, or at least one of its primitives, run.
    pub fn is_enabled(&self, resource: ResourceIndex) -> bool {
        let is_stopped = |index: ResourceIndex| self.resources[index].is_set_to_stopped();
        // A bundle's containers run even without a primitive.
        if self.variant(resource) == ResourceVariant::Bundle {
            return !is_stopped(resource);
        }
        let inherits_stop =
            |index: ResourceIndex| self.meta(index, "target-role").is_some_and(is_stopped_role);
        !self.ancestors(resource).any(is_stopped)
            && !self.primitives_in(resource).into_iter().all(inherits_stop)
    }

    /// Whether it is, or is in, a clone or a bundle.
    pub fn is_cloned(&self, resource: ResourceIndex) -> bool {
        matches!(
            self.variant(self.top_level(resource)),
            ResourceVariant::Clone | ResourceVariant::Bundle
        )
    }

    /// Whether it is, or is in, a group whose members need not share a node.
    pub fn is_loosely_grouped(&self, resource: ResourceIndex) -> bool {
        self.ancestors(resource).any(|ancestor| {
            self.variant(ancestor) == ResourceVariant::Group
                && self.meta_flag(ancestor, "collocated") == Some(false)
        })
    }

    /// Whether it is, or is in, a promotable clone.
    pub fn is_promotable(&self, resource: ResourceIndex) -> bool {
        self.is_cloned(resource)
            && self.meta_flag(self.top_level(resource), "promotable") == Some(true)
    }

    /// How many instances may be promoted, if it is promotable.
    pub fn promoted_max(&self, resource: ResourceIndex) -> Option<usize> {
        if !self.is_promotable(resource) {
            return None;
        }
        let limit = |name: &str| self.meta(resource, name)?.trim().parse().ok();
        Some(
            limit("promoted-max")
                .or_else(|| limit("master-max"))
                .unwrap_or(1),
        )
    }

    /// Whether it is promotable, and neither `promoted-max` nor `target-role` prevents promotion.
    pub fn is_ever_promoted(&self, resource: ResourceIndex) -> bool {
        let target_role = self.meta(resource, "target-role").map(Role::from_name);
        self.promoted_max(resource).is_some_and(|max| max > 0)
            && target_role != Some(Role::Unpromoted)
    }

    /// Whether Pacemaker heeds a colocation. It ignores one that names a role which cannot occur,
    /// unless that is the role of the primary, and the primary is a plain clone.
    pub fn is_in_effect(&self, colocation: &Colocation) -> bool {
        let can_occur =
            |side: ResourceRole| side.role == Role::Started || self.is_promotable(side.resource);
        can_occur(colocation.dependent)
            && (can_occur(colocation.primary) || self.is_cloned(colocation.primary.resource))
    }
}
