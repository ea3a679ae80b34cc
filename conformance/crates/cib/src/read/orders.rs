//! Reads an `<rsc_order>` as one order for each pair of resources.

use ocfkit_source::xml::Element;

use super::reader::{Reader, flag};
use super::resource_set::{ResourceSet, has_sets, sets_and_constraint};
use crate::{Order, ResourceAction};

impl<'a> Reader<'a> {
    pub(super) fn read_order(&mut self, element: &'a Element, id: &str) {
        if sets_and_constraint(element).any(|part| flag(part, "require-all") == Some(false)) {
            let reason = format!(
                "{id} needs only one of several resources, and ocfkit does not follow that"
            );
            self.skip(element, reason);
            return;
        }
        let mandatory = self.is_mandatory_order(element);
        let symmetrical = flag(element, "symmetrical") != Some(false);
        let sets = self.read_ordered_resources(element);
        let mut add = |first: ResourceAction, then: ResourceAction| {
            self.cib.orders.push(Order {
                id: id.into(),
                span: element.span.clone(),
                first,
                then,
                mandatory,
                symmetrical,
            });
        };
        for set in sets.iter().filter(|set| set.sequential) {
            for pair in set.members.windows(2) {
                add(set.with_action(pair[0]), set.with_action(pair[1]));
            }
        }
        for (earlier, later) in sets.iter().zip(sets.iter().skip(1)) {
            for &then in later.leading() {
                for &first in earlier.trailing() {
                    add(earlier.with_action(first), later.with_action(then));
                }
            }
        }
    }

    /// The `kind` decides. Without one, an order is optional only if its score is 0.
    fn is_mandatory_order(&mut self, element: &Element) -> bool {
        let kind = element
            .get("kind")
            .or_else(|| element.child("resource_set")?.get("kind"));
        match kind {
            Some(kind) => kind.eq_ignore_ascii_case("mandatory"),
            None => self.read_score(element) != Some(0),
        }
    }

    fn read_ordered_resources(&mut self, element: &'a Element) -> Vec<ResourceSet<'a>> {
        if has_sets(element) {
            return self.read_sets(element, "action");
        }
        let first = self.read_side(element, "first", "first-action");
        let mut then = self.read_side(element, "then", "then-action");
        then.qualifier = then.qualifier.or(first.qualifier);
        vec![first, then]
    }
}
