//! The primitives, groups and clones of a catalog as CIB elements.

use ocfkit_source::xml::Element;
use serde_json::Value;

use super::catalog::{CatalogResource, hash_entries, items, text};
use crate::build::{self, Pair, ResourceDefinition};

/// The parameters of a clone that become its meta-attributes, each with that attribute.
const CLONE_META: [(&str, &str); 8] = [
    ("clone_max", "clone-max"),
    ("clone_node_max", "clone-node-max"),
    ("globally_unique", "globally-unique"),
    ("promotable", "promotable"),
    ("promoted_max", "promoted-max"),
    ("promoted_node_max", "promoted-node-max"),
    ("notify_clones", "notify"),
    ("interleave", "interleave"),
];

/// The `<primitive>`, inside a clone if the resource asks for one.
pub fn primitive(resource: &CatalogResource) -> Element {
    let name = &resource.name;
    let definition = ResourceDefinition {
        id: name.clone(),
        agent: agent(resource),
        parameters: resource.hash_parameter("parameters"),
        meta: resource.hash_parameter("metadata"),
        operations: operations(resource),
        clone_meta: None,
        span: resource.span(),
    };
    let wrap = |tag: &str, id: &str, meta_parameter: &str| {
        let meta = build::attribute_set(
            "meta_attributes",
            id,
            &resource.hash_parameter(meta_parameter),
        );
        resource
            .element(tag)
            .with_attribute("id", id)
            .with_children([definition.to_element()])
            .with_children(meta)
    };
    let is_promotable = resource.text("promotable").as_deref() == Some("true");
    match resource.text("complex_type").as_deref() {
        Some(tag @ ("clone" | "master")) => wrap(tag, &format!("{name}-{tag}"), "complex_metadata"),
        _ if is_promotable => wrap("master", &format!("ms_{name}"), "ms_metadata"),
        _ => definition.to_element(),
    }
}

/// The `<group>` or `<clone>` around these members.
pub fn collective(resource: &CatalogResource, tag: &str, members: Vec<Element>) -> Element {
    let mut pairs: Vec<Pair> = Vec::new();
    for (parameter, attribute) in CLONE_META {
        if let Some(value) = resource.text(parameter) {
            pairs.push(Pair {
                name: attribute.into(),
                value,
                span: resource.span_of(parameter),
            });
        }
    }
    let meta = build::attribute_set("meta_attributes", &resource.name, &pairs);
    resource
        .element_with_id(tag)
        .with_children(members)
        .with_children(meta)
}

fn agent(resource: &CatalogResource) -> String {
    let class = resource.text("primitive_class").unwrap_or("ocf".into());
    let agent_type = resource.text("primitive_type").unwrap_or_default();
    if class != "ocf" {
        return format!("{class}:{agent_type}");
    }
    let provider = resource
        .text("primitive_provider")
        .or_else(|| resource.text("provided_by"))
        .unwrap_or("heartbeat".into());
    format!("ocf:{provider}:{agent_type}")
}

/// Operations come in one hash or a list of them. A hash is either one operation, with its `name`,
/// or it has operations under keys such as `start` and `monitor:Promoted`.
fn operations(resource: &CatalogResource) -> Vec<Vec<Pair>> {
    let mut operations = Vec::new();
    for hash in items(resource.parameter("operations")) {
        if let Some(name) = hash.get("name") {
            let key = text(name).unwrap_or_default();
            operations.push(operation(resource, &key, hash));
            continue;
        }
        for (key, value) in hash_entries(hash) {
            if value.is_object() || value.is_array() {
                for settings in items(Some(value)) {
                    operations.push(operation(resource, key, settings));
                }
            }
        }
    }
    operations
}

/// `key` is `name` or `name:role`.
fn operation(resource: &CatalogResource, key: &str, settings: &Value) -> Vec<Pair> {
    let mut pairs: Vec<Pair> = Vec::new();
    for (name, value) in ["name", "role"].into_iter().zip(key.split(':')) {
        pairs.push(Pair {
            name: name.into(),
            value: value.into(),
            span: resource.span_of(key),
        });
    }
    let settings = resource.pairs(settings).into_iter();
    pairs.extend(settings.filter(|pair| pair.name != "name"));
    if resource.is_of_puppet_pacemaker() && !key.starts_with("monitor") {
        // The module lets only monitors recur.
        pairs.retain(|pair| pair.name != "interval");
    }
    pairs
}
