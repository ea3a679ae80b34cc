//! Reads resources, with what they take from templates and parents.

use ocfkit_ocf::Action;
use ocfkit_source::xml::Element;

use super::reader::Reader;
use crate::{NodeKind, Operation, Resource, ResourceIndex, ResourceVariant, Setting, Settings};

/// The agent whose resources are remote nodes.
const REMOTE_AGENT: [&str; 3] = ["ocf", "pacemaker", "remote"];

impl<'a> Reader<'a> {
    /// Reads a resource and those inside it. Any other element is passed over.
    pub(super) fn read_resource(&mut self, element: &'a Element, parent: Option<ResourceIndex>) {
        let Some(variant) = variant(element) else {
            return;
        };
        let index = self.cib.resources.len();
        let template = self.resolve_template(element, index);
        let agent_parts = agent_parts(template.unwrap_or(element));
        let span = element.attribute("id").map_or(&element.span, |id| &id.span);
        let mut resource = Resource {
            id: element.get("id").unwrap_or_default().into(),
            variant,
            span: span.clone(),
            parent,
            children: Vec::new(),
            agent: agent_parts.join(":"),
            parameters: Settings::new(),
            meta: Settings::new(),
            utilization: Settings::new(),
            operations: Vec::new(),
        };
        if let Some(template) = template {
            self.apply_definition(template, &mut resource);
        }
        self.apply_definition(element, &mut resource);
        self.inherit_parameters(&mut resource);
        add_implied_meta(element, &mut resource.meta);

        let id = &resource.id;
        if agent_parts == REMOTE_AGENT {
            self.add_node(id, id, NodeKind::Remote, Settings::new());
        } else if let Some(guest) = resource.meta.get("remote-node") {
            self.add_node(&guest.value, &guest.value, NodeKind::Guest, Settings::new());
        }
        if resource.meta.get("collocated").and_then(Setting::as_bool) == Some(false) {
            let reason = format!("{id} has collocated=false, so its placement is not checked");
            self.skip(element, reason);
        }
        if self.cib.resources_by_id.insert(id.clone(), index).is_some() {
            let message = format!("another resource already has the id {id}");
            self.cib.mistakes.push(element.flaw_at("id", message));
        }
        if let Some(parent) = parent {
            self.cib.resources[parent].children.push(index);
        }
        self.cib.resources.push(resource);
        for child in &element.children {
            self.read_resource(child, Some(index));
        }
    }

    fn resolve_template(
        &mut self,
        element: &'a Element,
        resource: ResourceIndex,
    ) -> Option<&'a Element> {
        let name = element.get("template")?;
        self.resources_by_template
            .entry(name)
            .or_default()
            .push(resource);
        let template = self.find_element("template", name);
        if template.is_none() {
            let message = format!("there is no template {name}");
            self.cib.mistakes.push(element.flaw_at("template", message));
        }
        template
    }

    /// Adds the settings and operations of an element, in place of any that the resource has.
    fn apply_definition(&mut self, element: &'a Element, resource: &mut Resource) {
        resource
            .parameters
            .extend(self.read_settings(element, "instance_attributes"));
        resource
            .meta
            .extend(self.read_settings(element, "meta_attributes"));
        resource
            .utilization
            .extend(self.read_settings(element, "utilization"));
        let operations = self.read_operations(element);
        let is_replaced = |old: &Operation| {
            operations
                .iter()
                .any(|new| new.name == old.name && new.get("role") == old.get("role"))
        };
        resource.operations.retain(|old| !is_replaced(old));
        resource.operations.extend(operations);
    }

    /// A parent's parameters reach every member, which need not know them all.
    fn inherit_parameters(&self, resource: &mut Resource) {
        if let Some(parent) = resource.parent
            && resource.variant != ResourceVariant::Bundle
        {
            for (name, setting) in &self.cib.resources[parent].parameters {
                resource
                    .parameters
                    .entry(name.clone())
                    .or_insert_with(|| setting.inherited());
            }
        }
    }

    fn read_operations(&mut self, owner: &'a Element) -> Vec<Operation> {
        let mut operations = Vec::new();
        for list in self.resolve_children(owner, "operations") {
            for element in list.children_named("op") {
                let operation = self.read_operation(element);
                if operation.get("enabled").and_then(ocfkit_ocf::parse_boolean) != Some(false) {
                    operations.push(operation);
                }
            }
        }
        operations
    }

    fn read_operation(&mut self, element: &'a Element) -> Operation {
        let mut settings = self.read_settings(element, "instance_attributes");
        settings.extend(self.read_settings(element, "meta_attributes"));
        for attribute in &element.attributes {
            let setting = Setting::unconditional(&attribute.value, &attribute.span);
            settings.insert(attribute.name.clone(), setting);
        }
        Operation {
            name: Action::from_name(element.get("name").unwrap_or_default()),
            span: element.span.clone(),
            settings,
        }
    }
}

fn variant(element: &Element) -> Option<ResourceVariant> {
    match element.name.as_str() {
        "primitive" => Some(ResourceVariant::Primitive),
        "group" => Some(ResourceVariant::Group),
        "clone" | "master" => Some(ResourceVariant::Clone),
        "bundle" => Some(ResourceVariant::Bundle),
        _ => None,
    }
}

fn agent_parts(element: &Element) -> Vec<&str> {
    ["class", "provider", "type"]
        .iter()
        .filter_map(|part| element.get(part))
        .collect()
}

/// Gives a `<master>` or a bundle the meta-attributes of the clone that it amounts to.
fn add_implied_meta(element: &Element, meta: &mut Settings) {
    let mut imply = |name: &str, value: &str| {
        meta.insert(name.into(), Setting::unconditional(value, &element.span));
    };
    let container = ["docker", "podman", "rkt"]
        .iter()
        .find_map(|tag| element.child(tag));
    let promoted_max = container
        .and_then(|container| container.get("promoted-max").or(container.get("masters")))
        .filter(|count| *count != "0");
    if element.name == "master" {
        imply("promotable", "true");
    } else if let Some(count) = promoted_max {
        imply("promoted-max", count);
        imply("promotable", "true");
    }
    if let Some(container) = container {
        let replicas = container.get("replicas").or(promoted_max);
        imply("clone-max", replicas.unwrap_or("1"));
    }
}
