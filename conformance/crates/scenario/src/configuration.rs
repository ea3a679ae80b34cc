//! Builds the CIB configuration that a scenario describes.

use std::collections::BTreeMap;
use std::time::Duration;

use ocfkit_cib::build::{self, Pair, ResourceDefinition, pair};
use ocfkit_cib::{ROLE_NAMES, builtin_fence_agent};
use ocfkit_cluster::{CLUSTER_NAME, expand_placeholders};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{Action, ON_FAIL};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::Element;
use toml::Spanned;

use crate::file::{FenceDevice, Group, Resource, ScenarioFile};
use crate::step::{Attributes, Name};

/// Stories should not spend their time waiting for a monitor.
const MONITOR_INTERVAL: Duration = Duration::from_secs(1);

/// A kind of TOML table whose keys become the attributes of one CIB element.
struct TableSchema {
    tag: &'static str,
    required: &'static [&'static str],
    optional: &'static [&'static str],
    defaults: &'static [(&'static str, &'static str)],
}

const OPERATION: TableSchema = TableSchema {
    tag: "op",
    required: &["name"],
    optional: &[
        "interval",
        "timeout",
        "role",
        "on-fail",
        "start-delay",
        "enabled",
        "record-pending",
        "OCF_CHECK_LEVEL",
    ],
    defaults: &[],
};
const LOCATION: TableSchema = TableSchema {
    tag: "rsc_location",
    required: &["rsc", "node", "score"],
    optional: &["role", "id"],
    defaults: &[],
};
const COLOCATION: TableSchema = TableSchema {
    tag: "rsc_colocation",
    required: &["rsc", "with-rsc"],
    optional: &["score", "rsc-role", "with-rsc-role", "id"],
    defaults: &[("score", "INFINITY")],
};
const ORDER: TableSchema = TableSchema {
    tag: "rsc_order",
    required: &["first", "then"],
    optional: &["first-action", "then-action", "kind", "symmetrical", "id"],
    defaults: &[],
};
const FENCING_LEVEL: TableSchema = TableSchema {
    tag: "fencing-level",
    required: &["target", "index", "devices"],
    optional: &["id"],
    defaults: &[],
};

impl TableSchema {
    /// Checks a table's keys and values, and returns its pairs in the schema's order.
    fn read(&self, table: &Spanned<Attributes>) -> Result<Vec<Pair>, Flaw> {
        let keys = [self.required, self.optional].concat();
        let mut pairs = to_pairs(table.get_ref());
        for Pair { name, span, .. } in &pairs {
            if !keys.contains(&name.as_str()) {
                let mut hint = suggestion(name, keys.iter().copied());
                if hint.is_empty() {
                    hint = format!("; the keys are {}", keys.join(", "));
                }
                return Err(Flaw::at(span, format!("unknown key `{name}`{hint}")));
            }
        }
        for key in self.required {
            if value_of(&pairs, key).is_none() {
                let message = format!("the key `{key}` is missing");
                return Err(Flaw::at(&table.span(), message));
            }
        }
        for Pair { name, value, span } in &mut pairs {
            let Some(words) = allowed_values(name) else {
                continue;
            };
            let Some(word) = words.iter().find(|word| word.eq_ignore_ascii_case(value)) else {
                let message = format!("{name} is one of {}", words.join(", "));
                return Err(Flaw::at(span, message));
            };
            *value = word.to_string();
        }
        pairs.sort_by_key(|pair| keys.iter().position(|key| *key == pair.name));
        Ok(pairs)
    }

    fn elements(&self, tables: &[Spanned<Attributes>]) -> Result<Vec<Element>, Flaw> {
        let mut elements = Vec::new();
        for (number, table) in (1..).zip(tables) {
            let id = format!("{}-{number}", self.tag.trim_start_matches("rsc_"));
            let mut element = Element::new(self.tag, &table.span()).with_attribute("id", id);
            for Pair { name, value, span } in with_defaults(self.read(table)?, self.defaults) {
                element = element.with_attribute(&name, value);
                if let Some(attribute) = element.attributes.last_mut() {
                    attribute.span = span;
                }
            }
            elements.push(element);
        }
        Ok(elements)
    }
}

/// The words that Pacemaker's schema allows for a key, in its spelling.
fn allowed_values(key: &str) -> Option<&'static [&'static str]> {
    Some(match key {
        "role" | "rsc-role" | "with-rsc-role" => ROLE_NAMES,
        "first-action" | "then-action" => &["start", "stop", "promote", "demote"],
        "kind" => &["Mandatory", "Optional", "Serialize"],
        "on-fail" => &ON_FAIL,
        _ => return None,
    })
}

fn to_pairs(attributes: &Attributes) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (name, value) in attributes {
        let value = expand_placeholders(&value.0);
        pairs.push(Pair {
            name: name.get_ref().clone(),
            value,
            span: name.span(),
        });
    }
    pairs
}

fn value_of<'a>(pairs: &'a [Pair], key: &str) -> Option<&'a str> {
    let found = pairs.iter().find(|pair| pair.name == key)?;
    Some(&found.value)
}

fn with_defaults(mut pairs: Vec<Pair>, defaults: &[(&str, &str)]) -> Vec<Pair> {
    let missing: Vec<Pair> = defaults
        .iter()
        .filter(|(name, _)| value_of(&pairs, name).is_none())
        .map(|(name, value)| pair(name, value))
        .collect();
    pairs.extend(missing);
    pairs
}

fn checked_id(name: &Name) -> Result<String, Flaw> {
    if !build::is_id(name.get_ref()) {
        let message = "an id consists of letters, digits, _, - and ., with a letter first";
        return Err(Flaw::at(&name.span(), message));
    }
    Ok(name.get_ref().clone())
}

fn is_same_operation(one: &[Pair], other: &[Pair]) -> bool {
    ["name", "role", "OCF_CHECK_LEVEL"]
        .iter()
        .all(|key| value_of(one, key) == value_of(other, key))
}

/// The operations that the agent advises, then those of the file. One in the file replaces the
/// advised one of its name and role, and keeps the values that it does not mention.
fn operations(resource: &Resource, metadata: &Metadata) -> Result<Vec<Vec<Pair>>, Flaw> {
    let is_promotable = resource.promotable.is_some();
    let mut advised = build::advised_operations(metadata, is_promotable, Some(MONITOR_INTERVAL));
    for Pair { span, .. } in advised.iter_mut().flatten() {
        *span = resource.id.span();
    }
    let mut written = Vec::new();
    for table in &resource.operations {
        let operation = OPERATION.read(table)?;
        let position = advised
            .iter()
            .position(|other| is_same_operation(other, &operation));
        let replaced = position.map_or(Vec::new(), |position| advised.remove(position));
        let defaults: Vec<(&str, &str)> = replaced
            .iter()
            .map(|pair| (pair.name.as_str(), pair.value.as_str()))
            .collect();
        written.push(with_defaults(operation, &defaults));
    }
    advised.extend(written);
    Ok(advised)
}

fn resource_element(
    resource: &Resource,
    agent: &str,
    metadata: &Metadata,
) -> Result<Element, Flaw> {
    let operations = operations(resource, metadata)?;
    let clone = match &resource.promotable {
        Some(meta) => {
            let notify = metadata.advertises(&Action::Notify).to_string();
            let defaults = [("promotable", "true"), ("notify", &notify)];
            Some(with_defaults(to_pairs(meta), &defaults))
        }
        None => resource.clone.as_ref().map(to_pairs),
    };
    let definition = ResourceDefinition {
        id: checked_id(&resource.id)?,
        agent: agent.into(),
        parameters: to_pairs(&resource.parameters),
        meta: to_pairs(&resource.meta),
        operations,
        clone_meta: clone,
        span: resource.id.span(),
    };
    Ok(definition.to_element())
}

/// Takes the group's members out of `resources`.
fn group_element(group: &Group, resources: &mut Vec<Element>) -> Result<Element, Flaw> {
    let mut members = Vec::new();
    for member in &group.members {
        let is_member = |element: &Element| {
            element.name == "primitive" && element.get("id") == Some(member.get_ref())
        };
        let Some(position) = resources.iter().position(is_member) else {
            let message = "this is no plain resource outside other groups";
            return Err(Flaw::at(&member.span(), message));
        };
        members.push(resources.remove(position));
    }
    Ok(Element::new("group", &group.id.span())
        .with_attribute("id", checked_id(&group.id)?)
        .with_children(members))
}

fn fence_agent_name() -> String {
    format!("stonith:{}", builtin_fence_agent::NAME)
}

fn fence_device_element(device: &FenceDevice, nodes: &[String]) -> Result<Element, Flaw> {
    let targets = match &device.targets {
        Some(targets) => targets.get_ref().0.join(" "),
        None => nodes.join(" "),
    };
    let defaults = [("pcmk_host_list", targets.as_str())];
    let definition = ResourceDefinition {
        id: checked_id(&device.id)?,
        agent: fence_agent_name(),
        parameters: with_defaults(to_pairs(&device.parameters), &defaults),
        meta: to_pairs(&device.meta),
        span: device.id.span(),
        ..ResourceDefinition::default()
    };
    Ok(definition.to_element())
}

/// `resource_agents` has the full name of each resource's agent, by which `metadata` is keyed.
pub fn from_file(
    file: &ScenarioFile,
    nodes: &[String],
    resource_agents: &[String],
    metadata: &BTreeMap<String, Metadata>,
) -> Result<Element, Flaw> {
    let mut resources = Vec::new();
    for (resource, agent) in file.resource.iter().zip(resource_agents) {
        resources.push(resource_element(resource, agent, &metadata[agent])?);
    }
    for group in &file.group {
        let element = group_element(group, &mut resources)?;
        resources.push(element);
    }
    for device in &file.fence_device {
        resources.push(fence_device_element(device, nodes)?);
    }
    let mut constraints = LOCATION.elements(&file.location)?;
    constraints.extend(COLOCATION.elements(&file.colocation)?);
    constraints.extend(ORDER.elements(&file.order)?);
    let fencing_levels = FENCING_LEVEL.elements(&file.fence_level)?;

    let properties = to_pairs(&file.properties);
    let properties = build::attribute_set("cluster_property_set", "scenario", &properties);
    let defaults = to_pairs(&file.resource_defaults);
    let defaults = build::attribute_set("meta_attributes", "defaults", &defaults);
    let nodes = nodes
        .iter()
        .map(|name| Element::from_name("node").with_attribute("uname", name));
    Ok(Element::from_name("configuration").with_children([
        Element::from_name("crm_config").with_children(properties),
        Element::from_name("nodes").with_children(nodes),
        Element::from_name("resources").with_children(resources),
        Element::from_name("constraints").with_children(constraints),
        Element::from_name("rsc_defaults").with_children(defaults),
        Element::from_name("fencing-topology").with_children(fencing_levels),
    ]))
}

/// Makes any configuration fit the nodes here: their ids, their fence agent, and no watchdog.
pub fn adapt(mut configuration: Element, nodes: &[String]) -> Element {
    let has_fence_device = adapt_recursively(&mut configuration);
    for section in &mut configuration.children {
        match section.name.as_str() {
            "crm_config" => add_own_properties(section),
            "resources" if !has_fence_device => section.children.push(default_fence_device(nodes)),
            "nodes" => renumber_nodes(&mut section.children, nodes),
            _ => {}
        }
    }
    configuration
}

fn add_own_properties(crm_config: &mut Element) {
    let mut properties = vec![pair("dc-deadtime", "2s")];
    // Without it, a node that is cut off would write it. Its CIB would then be the newer one, and
    // replace that of the majority when it returns.
    let mut nvpairs = crm_config.children.iter().flat_map(|set| &set.children);
    if !nvpairs.any(|nvpair| nvpair.get("name") == Some("cluster-name")) {
        properties.push(pair("cluster-name", CLUSTER_NAME));
    }
    let set = build::attribute_set("cluster_property_set", "ocfkit", &properties);
    crm_config.children.extend(set);
}

/// Gives fence devices our agent, and removes what cannot work here.
/// Returns whether there is a fence device.
fn adapt_recursively(element: &mut Element) -> bool {
    let mut has_fence_device = element.get("class") == Some("stonith");
    if has_fence_device && element.get("type") != Some(builtin_fence_agent::NAME) {
        replace_fence_agent(element);
    }
    element.children.retain(|child| !is_unsupported(child));
    for child in &mut element.children {
        has_fence_device |= adapt_recursively(child);
    }
    has_fence_device
}

/// Of the device's parameters, only those that Pacemaker itself reads stay.
fn replace_fence_agent(device: &mut Element) {
    *device = std::mem::take(device).with_attribute("type", builtin_fence_agent::NAME);
    let is_pacemakers = |nvpair: &Element| {
        let name = nvpair.get("name");
        name.is_some_and(|name| name.starts_with("pcmk_"))
    };
    for set in &mut device.children {
        if set.name == "instance_attributes" {
            set.children.retain(is_pacemakers);
        }
    }
}

fn is_unsupported(element: &Element) -> bool {
    matches!(element.name.as_str(), "alerts" | "acls")
        || matches!(
            element.get("name"),
            Some("have-watchdog" | "stonith-watchdog-timeout" | "dc-deadtime")
        )
}

fn default_fence_device(nodes: &[String]) -> Element {
    let definition = ResourceDefinition {
        id: "power".into(),
        agent: fence_agent_name(),
        parameters: vec![pair("pcmk_host_list", nodes.join(" "))],
        ..ResourceDefinition::default()
    };
    definition.to_element()
}

/// Gives each `<node>` the id that it has in Corosync.
fn renumber_nodes(elements: &mut [Element], nodes: &[String]) {
    let ids: BTreeMap<&str, usize> = nodes.iter().map(String::as_str).zip(1..).collect();
    for element in elements {
        let name = element.get("uname").unwrap_or_default();
        let id = ids.get(name).copied().unwrap_or(0);
        *element = std::mem::take(element).with_attribute("id", id);
    }
}
