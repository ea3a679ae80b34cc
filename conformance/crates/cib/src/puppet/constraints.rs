//! The constraints of a catalog as CIB elements.

use ocfkit_source::xml::Element;
use serde_json::Value;

use super::catalog::{CatalogResource, hash_entries, items, text};
use crate::build::Pair;

/// The members of a colocation are spelt out as pairs, and so have a limit.
pub const MAX_COLOCATED: usize = 1000;

/// The parameters of an order that become its attributes, each with that attribute.
const ORDER_ATTRIBUTES: [(&str, &str); 6] = [
    ("first_action", "first-action"),
    ("second_action", "then-action"),
    ("score", "score"),
    ("kind", "kind"),
    ("symmetrical", "symmetrical"),
    ("require_all", "require-all"),
];

pub fn location(resource: &CatalogResource) -> Element {
    let mut location = resource.element_with_id("rsc_location");
    if let Some(primitive) = resource.text("primitive") {
        location = location.with_attribute("rsc", primitive);
    }
    if let Some(node) = resource.text("node").or_else(|| resource.text("node_name")) {
        location = location.with_attribute("node", node);
    }
    for hash in items(resource.parameter("rules")) {
        match hash.as_object() {
            // puppet-corosync puts each rule under its id.
            Some(by_id) if !resource.is_of_puppet_pacemaker() => {
                location
                    .children
                    .extend(by_id.values().map(|hash| rule(resource, hash)));
            }
            _ => location.children.push(rule(resource, hash)),
        }
    }
    location.with_attribute("score", score(resource))
}

fn score(resource: &CatalogResource) -> String {
    resource.text("score").unwrap_or("INFINITY".into())
}

fn rule(resource: &CatalogResource, hash: &Value) -> Element {
    let mut rule = element_from_hash(resource, "rule", hash);
    for expression in items(hash.get("expressions").or(hash.get("expression"))) {
        rule.children
            .push(element_from_hash(resource, "expression", expression));
    }
    for expression in items(hash.get("date_expressions")) {
        rule.children
            .push(element_from_hash(resource, "date_expression", expression));
    }
    if resource.is_of_puppet_pacemaker() && rule.get("boolean-op").is_none() {
        rule = rule.with_attribute("boolean-op", "or");
    }
    rule
}

/// An element with an attribute for each entry of the hash that is no list.
fn element_from_hash(resource: &CatalogResource, tag: &str, hash: &Value) -> Element {
    let attributes = hash_entries(hash)
        .filter(|(_, value)| !value.is_array())
        .filter_map(|(name, value)| Some((name.as_str(), text(value)?)));
    resource.element(tag).with_attributes(attributes)
}

/// Sets the two attributes for one side of a constraint, which is written `resource`,
/// `resource:role` or `resource:action`.
fn with_side(constraint: Element, attributes: [&str; 2], written: Option<String>) -> Element {
    match written {
        Some(written) => constraint.with_attributes(attributes.into_iter().zip(written.split(':'))),
        None => constraint,
    }
}

/// A colocation names its resources as `first` and `second`, in sets, or in a list.
pub fn colocations(resource: &CatalogResource) -> Vec<Element> {
    let score = score(resource);
    let empty = || {
        resource
            .element_with_id("rsc_colocation")
            .with_attribute("score", &score)
    };
    let colocate = |primary: Option<String>, dependent: Option<String>| {
        let colocation = with_side(empty(), ["rsc", "rsc-role"], dependent);
        with_side(colocation, ["with-rsc", "with-rsc-role"], primary)
    };
    let members = items(resource.parameter("primitives"));
    if members.is_empty() {
        return vec![colocate(resource.text("first"), resource.text("second"))];
    }
    if !members[0].is_string() {
        let sets = members.iter().map(|set| resource_set(resource, set));
        return vec![empty().with_children(sets)];
    }
    let is_apart = score.starts_with('-');
    let mut colocations = Vec::new();
    for later in 1..members.len().min(MAX_COLOCATED) {
        // Together, each follows the one before it; apart, it avoids all of them.
        let start = if is_apart { 0 } else { later - 1 };
        for earlier in &members[start..later] {
            colocations.push(colocate(text(earlier), text(&members[later])));
        }
    }
    colocations
}

/// A set is a hash of primitives and options, or a list of names with options among them.
fn resource_set(resource: &CatalogResource, set: &Value) -> Element {
    let parts = items(set.get("primitives").or(Some(set)));
    let mut element = resource.element("resource_set");
    for options in parts.iter().chain(set.get("options")) {
        for Pair { name, value, .. } in resource.pairs(options) {
            element = element.with_attribute(&name, value);
        }
    }
    for word in parts.iter().filter_map(Value::as_str) {
        match word.split_once('=') {
            Some((name, value)) => element = element.with_attribute(name, value),
            None => element
                .children
                .push(resource.element("resource_ref").with_attribute("id", word)),
        }
    }
    element
}

pub fn order(resource: &CatalogResource) -> Element {
    let mut order = resource.element_with_id("rsc_order");
    for (parameter, attribute) in ORDER_ATTRIBUTES {
        if let Some(value) = resource.text(parameter) {
            order = order.with_attribute(attribute, value);
        }
    }
    order = with_side(order, ["first", "first-action"], resource.text("first"));
    with_side(order, ["then", "then-action"], resource.text("second"))
}
