//! Reads an `<rsc_colocation>` as one colocation for each pair of resources.

use ocfkit_source::xml::Element;

use super::reader::Reader;
use super::resource_set::has_sets;
use crate::model::node::NAME_ATTRIBUTE;
use crate::{Colocation, ResourceRole};

impl<'a> Reader<'a> {
    pub(super) fn read_colocation(&mut self, element: &'a Element, id: &str) {
        let score = self
            .read_score(element)
            .or_else(|| self.read_score(element.child("resource_set")?))
            .unwrap_or(0);
        let sets = if has_sets(element) {
            self.read_sets(element, "role")
        } else {
            vec![
                self.read_side(element, "rsc", "rsc-role"),
                self.read_side(element, "with-rsc", "with-rsc-role"),
            ]
        };
        let node_attribute = element.get("node-attribute").unwrap_or(NAME_ATTRIBUTE);
        let mut add = |dependent: ResourceRole, primary: ResourceRole| {
            self.cib.colocations.push(Colocation {
                id: id.into(),
                span: element.span.clone(),
                dependent,
                primary,
                score,
                node_attribute: node_attribute.into(),
            });
        };
        for set in sets.iter().filter(|set| set.sequential) {
            for (position, &later) in set.members.iter().enumerate() {
                // Together, each follows the one before it; apart, it avoids all of them.
                let start = if score < 0 {
                    0
                } else {
                    position.saturating_sub(1)
                };
                for &earlier in &set.members[start..position] {
                    add(set.with_role(later), set.with_role(earlier));
                }
            }
        }
        for (dependents, primaries) in sets.iter().zip(sets.iter().skip(1)) {
            for &dependent in dependents.leading() {
                for &primary in primaries.trailing() {
                    add(
                        dependents.with_role(dependent),
                        primaries.with_role(primary),
                    );
                }
            }
        }
    }
}
