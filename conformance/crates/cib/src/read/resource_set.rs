//! The resources that a constraint names, with `<resource_set>` or without.

use ocfkit_ocf::Action;
use ocfkit_source::xml::Element;

use super::reader::{Reader, flag};
use crate::{ResourceAction, ResourceIndex, ResourceRole, Role};

/// The pairs grow with the square of this, and no real constraint comes near it.
const MAX_MEMBERS: usize = 1000;

/// The resources of one `<resource_set>`, or of one side of a plain constraint.
pub(super) struct ResourceSet<'a> {
    pub members: Vec<ResourceIndex>,
    pub sequential: bool,
    /// The action in an order, and the role in other constraints.
    pub qualifier: Option<&'a str>,
}

impl ResourceSet<'_> {
    /// The members that stand for the start of the set: all of them, unless it is sequential.
    pub fn leading(&self) -> &[ResourceIndex] {
        match self.members.first() {
            Some(first) if self.sequential => std::slice::from_ref(first),
            _ => &self.members,
        }
    }

    /// The members that stand for the end of the set: all of them, unless it is sequential.
    pub fn trailing(&self) -> &[ResourceIndex] {
        match self.members.last() {
            Some(last) if self.sequential => std::slice::from_ref(last),
            _ => &self.members,
        }
    }

    pub fn with_role(&self, resource: ResourceIndex) -> ResourceRole {
        let role = self.qualifier.map_or(Role::Started, Role::from_name);
        ResourceRole { resource, role }
    }

    pub fn with_action(&self, resource: ResourceIndex) -> ResourceAction {
        let action = Action::from_name(&self.qualifier.unwrap_or("start").to_ascii_lowercase());
        ResourceAction { resource, action }
    }
}

pub(super) fn has_sets(constraint: &Element) -> bool {
    constraint.child("resource_set").is_some()
}

/// The elements that can hold a constraint's options.
pub(super) fn sets_and_constraint(constraint: &Element) -> impl Iterator<Item = &Element> {
    constraint
        .children_named("resource_set")
        .chain([constraint])
}

impl<'a> Reader<'a> {
    /// Reads one side of a plain constraint, from the two attributes with these names.
    pub(super) fn read_side(
        &mut self,
        constraint: &'a Element,
        resource_attribute: &str,
        qualifier_attribute: &str,
    ) -> ResourceSet<'a> {
        ResourceSet {
            members: self.resolve_resources(constraint, resource_attribute),
            sequential: false,
            qualifier: constraint.get(qualifier_attribute),
        }
    }

    pub(super) fn read_sets(
        &mut self,
        constraint: &'a Element,
        qualifier_attribute: &str,
    ) -> Vec<ResourceSet<'a>> {
        let mut sets = Vec::new();
        for element in self.resolve_children(constraint, "resource_set") {
            let members = element
                .children_named("resource_ref")
                .flat_map(|reference| self.resolve_resources(reference, "id"))
                .collect();
            sets.push(ResourceSet {
                members,
                sequential: flag(element, "sequential") != Some(false),
                qualifier: element.get(qualifier_attribute),
            });
        }
        let member_count: usize = sets.iter().map(|set| set.members.len()).sum();
        if member_count > MAX_MEMBERS {
            let id = constraint.get("id").unwrap_or_default();
            let message = format!("{id} has more than {MAX_MEMBERS} members");
            self.cib.unread.push(constraint.flaw(message));
            return Vec::new();
        }
        sets
    }
}
