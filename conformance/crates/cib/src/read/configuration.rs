//! Reads the sections of a `<configuration>`, each after those that it refers to.

use ocfkit_source::xml::Element;

use super::reader::Reader;
use crate::{Cib, FencingLevel, NodeIndex, NodeKind, Settings};

impl Cib {
    pub fn read(configuration: &Element) -> Self {
        let entries = |section: &'static str| {
            configuration
                .children_named(section)
                .flat_map(|section| &section.children)
        };
        let mut reader = Reader::new(configuration);
        reader.cib.properties =
            reader.read_options(configuration.child("crm_config"), "cluster_property_set");
        reader.cib.resource_defaults =
            reader.read_options(configuration.child("rsc_defaults"), "meta_attributes");
        reader.cib.operation_defaults =
            reader.read_options(configuration.child("op_defaults"), "meta_attributes");
        for node in entries("nodes") {
            reader.read_node(node);
        }
        for resource in entries("resources") {
            reader.read_resource(resource, None);
        }
        for constraint in entries("constraints") {
            reader.read_constraint(constraint);
        }
        for level in entries("fencing-topology") {
            reader.read_fencing_level(level);
        }
        reader.cib
    }
}

impl<'a> Reader<'a> {
    fn read_options(&mut self, section: Option<&'a Element>, set_tag: &str) -> Settings {
        match section {
            Some(section) => self.read_settings(section, set_tag),
            None => Settings::new(),
        }
    }

    fn read_node(&mut self, element: &'a Element) {
        let kind = match element.get("type") {
            Some("remote") => NodeKind::Remote,
            _ => NodeKind::Cluster,
        };
        let id = element.get("id").unwrap_or_default();
        let name = element.get("uname").unwrap_or(id);
        let attributes = self.read_settings(element, "instance_attributes");
        let index = self.add_node(name, id, kind, attributes);
        let utilization = self.read_settings(element, "utilization");
        self.cib.nodes[index].utilization.extend(utilization);
    }

    fn read_fencing_level(&mut self, element: &Element) {
        let targets = self.read_fencing_targets(element);
        let mut devices = Vec::new();
        for name in element.get("devices").unwrap_or_default().split(',') {
            let name = name.trim();
            if !name.is_empty() && name != "watchdog" {
                devices.extend(self.resolve_resource_id(name, element, "devices"));
            }
        }
        let index = element.get("index").and_then(|index| index.parse().ok());
        self.cib.fencing_levels.push(FencingLevel {
            index: index.unwrap_or(1),
            targets,
            devices,
        });
    }

    /// A level picks its nodes by name, by a pattern or by an attribute.
    fn read_fencing_targets(&mut self, level: &Element) -> Vec<NodeIndex> {
        let named = self.resolve_node(level, "target");
        let pattern = level
            .get("target-pattern")
            .and_then(|pattern| self.compile_pattern(level, "target-pattern", pattern));
        let attribute = level.get("target-attribute").zip(level.get("target-value"));
        let is_target = |&index: &NodeIndex| {
            let node = &self.cib.nodes[index];
            named == Some(index)
                || attribute.is_some_and(|(name, value)| node.attribute(name) == Some(value))
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(&node.name))
        };
        self.cib.node_indices().filter(is_target).collect()
    }
}
