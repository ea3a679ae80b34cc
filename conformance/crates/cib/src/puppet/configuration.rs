//! Gathers the resources of a catalog into the sections of a `<configuration>`.

use std::collections::{BTreeMap, HashMap};

use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::xml::Element;

use super::catalog::{self, CatalogResource, PuppetModule, hash_entries, items, text};
use super::{constraints, resources, unread};
use crate::build::{self, Pair};

pub struct ConvertedCatalog {
    pub configuration: Element,
    /// What configures the cluster too, and is left out of `configuration`.
    pub unread: Vec<Flaw>,
}

pub fn convert(file_text: &str, json_start: usize) -> Result<ConvertedCatalog, Flaw> {
    let declared = catalog::parse(file_text, json_start)?;
    let converter = Converter {
        declared: &declared,
        span: json_start..json_start,
    };
    Ok(ConvertedCatalog {
        configuration: converter.configuration()?,
        unread: declared.iter().filter_map(unread::find_gap).collect(),
    })
}

struct Converter<'a> {
    declared: &'a [CatalogResource<'a>],
    /// Where the elements point that no single resource made.
    span: Span,
}

impl<'a> Converter<'a> {
    fn configuration(&self) -> Result<Element, Flaw> {
        let properties = self.attribute_set("cluster_property_set", &["property"]);
        let resource_defaults =
            self.attribute_set("meta_attributes", &["resource_default", "rsc_defaults"]);
        let operation_defaults =
            self.attribute_set("meta_attributes", &["operation_default", "op_defaults"]);
        Ok(self.element("configuration").with_children([
            self.element("crm_config").with_children(properties),
            self.element("nodes").with_children(self.nodes()),
            self.element("resources").with_children(self.resources()?),
            self.element("constraints")
                .with_children(self.constraints()),
            self.element("rsc_defaults")
                .with_children(resource_defaults),
            self.element("op_defaults")
                .with_children(operation_defaults),
        ]))
    }

    fn element(&self, tag: &str) -> Element {
        Element::new(tag, &self.span)
    }

    /// The resources of each type in turn. The types are given without their module's prefix.
    fn of_types(&self, types: &[&str]) -> Vec<&'a CatalogResource<'a>> {
        let mut found = Vec::new();
        for &wanted in types {
            for resource in self.declared {
                if let Some((module, short_type)) = resource.module_and_type()
                    && module != PuppetModule::Pcmk
                    && short_type == wanted
                {
                    found.push(resource);
                }
            }
        }
        found
    }

    /// A set of the names and values of all resources of these types.
    fn attribute_set(&self, tag: &str, types: &[&str]) -> Option<Element> {
        let mut pairs: Vec<Pair> = Vec::new();
        for resource in self.of_types(types) {
            if let Some(value) = resource.text("value") {
                pairs.push(Pair {
                    name: resource.name.clone(),
                    value,
                    span: resource.span(),
                });
            }
        }
        build::attribute_set(tag, types[0], &pairs)
    }

    fn nodes(&self) -> Vec<Element> {
        let mut nodes = Vec::new();
        for resource in self.of_types(&["nodes"]) {
            let Some(by_id) = resource.parameter("nodes") else {
                continue;
            };
            for (id, node) in hash_entries(by_id) {
                let name = node
                    .get("name")
                    .and_then(text)
                    .unwrap_or_else(|| id.clone());
                nodes.push(
                    self.element("node")
                        .with_attribute("id", id)
                        .with_attribute("uname", name),
                );
            }
        }
        nodes
    }

    /// The primitives, moved into the groups and clones that name them.
    fn resources(&self) -> Result<Vec<Element>, Flaw> {
        let mut top_level = TopLevel::default();
        let mut primitives = self.of_types(&["resource", "primitive"]);
        primitives.sort_by_key(|resource| resource.offset);
        for resource in primitives {
            top_level.insert(resource.offset, resources::primitive(resource));
        }
        for tag in ["group", "clone"] {
            for parent in self.of_types(&[tag]) {
                let members = top_level.take_members_of(parent)?;
                top_level.insert(parent.offset, resources::collective(parent, tag, members));
            }
        }
        Ok(top_level.by_offset.into_values().collect())
    }

    fn constraints(&self) -> Vec<Element> {
        let mut elements = Vec::new();
        for resource in self.of_types(&["location"]) {
            elements.push(constraints::location(resource));
        }
        for resource in self.of_types(&["colocation"]) {
            elements.extend(constraints::colocations(resource));
        }
        for resource in self.of_types(&["order"]) {
            elements.push(constraints::order(resource));
        }
        elements
    }
}

/// The resources that no group or clone has taken yet, in the order of the catalog.
#[derive(Default)]
struct TopLevel {
    by_offset: BTreeMap<usize, Element>,
    offsets_by_id: HashMap<String, usize>,
}

impl TopLevel {
    fn insert(&mut self, offset: usize, element: Element) {
        if let Some(id) = element.get("id") {
            self.offsets_by_id.insert(id.into(), offset);
        }
        self.by_offset.insert(offset, element);
    }

    fn take(&mut self, id: &str) -> Option<Element> {
        let offset = self.offsets_by_id.remove(id)?;
        self.by_offset.remove(&offset)
    }

    fn take_members_of(&mut self, parent: &CatalogResource) -> Result<Vec<Element>, Flaw> {
        let mut members = Vec::new();
        for parameter in ["primitives", "primitive", "group"] {
            for id in items(parent.parameter(parameter)).iter().filter_map(text) {
                let Some(member) = self.take(&id) else {
                    let message = format!(
                        "{} holds {id}, which the catalog does not declare, or gives to another",
                        parent.name
                    );
                    return Err(Flaw::at(&parent.span_of(&id), message));
                };
                members.push(member);
            }
        }
        Ok(members)
    }
}
