//! What is checked of every constraint, before it is read according to its tag.

use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::{Attribute, Element};

use super::reader::{Reader, id_or_tag};
use super::resource_set::sets_and_constraint;
use crate::model::keywords::{ROLE_NAMES, is_stopped_role};

const TAGS: [&str; 4] = ["rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket"];
const ORDER_KINDS: &[&str] = &["Mandatory", "Optional", "Serialize"];
/// All but those that hold a role or a kind.
const OTHER_ATTRIBUTES: &[&str] = &[
    "id",
    "id-ref",
    "score",
    "score-attribute",
    "score-attribute-mangle",
    "rsc",
    "rsc-pattern",
    "rsc-instance",
    "node",
    "resource-discovery",
    "with-rsc",
    "with-rsc-instance",
    "node-attribute",
    "influence",
    "first",
    "first-action",
    "first-instance",
    "then",
    "then-action",
    "then-instance",
    "symmetrical",
    "require-all",
    "sequential",
    "ordering",
    "action",
    "ticket",
    "loss-policy",
];

impl<'a> Reader<'a> {
    pub(super) fn read_constraint(&mut self, element: &'a Element) {
        let id = id_or_tag(element);
        for attribute in all_attributes(element) {
            self.cib
                .mistakes
                .extend(find_misspelling(element, attribute));
        }
        if all_attributes(element).any(names_stopped_role) {
            let reason = format!("{id} is about the stopped role, and ocfkit does not follow that");
            self.skip(element, reason);
            return;
        }
        match element.name.as_str() {
            "rsc_location" => self.read_location(element, id),
            "rsc_colocation" => self.read_colocation(element, id),
            "rsc_order" => self.read_order(element, id),
            "rsc_ticket" => {
                let reason = format!("{id} depends on what a running cluster grants");
                self.skip(element, reason);
            }
            other => {
                let message = format!("<{other}> is no constraint{}", suggestion(other, TAGS));
                self.cib.mistakes.push(element.flaw(message));
            }
        }
    }
}

fn all_attributes(constraint: &Element) -> impl Iterator<Item = &Attribute> {
    sets_and_constraint(constraint).flat_map(|element| &element.attributes)
}

fn names_stopped_role(attribute: &Attribute) -> bool {
    attribute.name.ends_with("role") && is_stopped_role(&attribute.value)
}

/// A misspelt attribute, role or kind would otherwise be read as its default.
fn find_misspelling(constraint: &Element, attribute: &Attribute) -> Option<Flaw> {
    let (what, word, known) = match attribute.name.as_str() {
        "role" | "rsc-role" | "with-rsc-role" => ("role", &attribute.value, ROLE_NAMES),
        "kind" => ("kind", &attribute.value, ORDER_KINDS),
        _ => ("attribute", &attribute.name, OTHER_ATTRIBUTES),
    };
    if known.iter().any(|known| known.eq_ignore_ascii_case(word)) {
        return None;
    }
    let hint = suggestion(word, known.iter().copied());
    let message = format!("a constraint has no {what} {word}{hint}");
    Some(Flaw {
        span: attribute.span.clone(),
        ..constraint.flaw(message).with_name(word)
    })
}
