//! The CIB that a scenario describes.

use std::collections::BTreeMap;
use std::time::Duration;

use ocfkit_cib::build::{self, Definition, Pair, pair};
use ocfkit_cluster::{Cluster, fence_agent};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::Element;
use toml::Spanned;

use crate::file::File;
use crate::step::Attributes;

/// Stories should not spend their time waiting for a monitor.
const MONITOR_INTERVAL: Duration = Duration::from_secs(1);
const OPERATION_KEYS: &[&str] = &[
    "name",
    "interval",
    "timeout",
    "role",
    "on-fail",
    "start-delay",
    "enabled",
    "record-pending",
    "OCF_CHECK_LEVEL",
];

fn pairs(attributes: &Attributes) -> Vec<Pair> {
    attributes
        .iter()
        .map(|(name, value)| {
            (
                name.get_ref().clone(),
                Cluster::expand(&value.0),
                name.span(),
            )
        })
        .collect()
}

/// The words that Pacemaker's schema allows for a key, in its spelling.
fn choices(key: &str) -> Option<&'static [&'static str]> {
    Some(match key {
        "role" | "rsc-role" | "with-rsc-role" => &[
            "Started",
            "Stopped",
            "Promoted",
            "Unpromoted",
            "Master",
            "Slave",
        ],
        "first-action" | "then-action" => &["start", "stop", "promote", "demote"],
        "kind" => &["Mandatory", "Optional", "Serialize"],
        "on-fail" => &ocfkit_ocf::ON_FAIL,
        _ => return None,
    })
}

/// A table's pairs, with the first `required` of the known keys present and no unknown one.
fn checked(
    table: &Spanned<Attributes>,
    known: &[&str],
    required: usize,
) -> Result<Vec<Pair>, Flaw> {
    let mut pairs = pairs(table.get_ref());
    if let Some((name, _, span)) = pairs
        .iter()
        .find(|(name, ..)| !known.contains(&name.as_str()))
    {
        let hint = Some(suggestion(name, known.iter().copied()))
            .filter(|hint| !hint.is_empty())
            .unwrap_or(format!("; the keys are {}", known.join(", ")));
        return Err(Flaw::at(span, format!("unknown key `{name}`{hint}")));
    } else if let Some(missing) = known[..required]
        .iter()
        .find(|key| !pairs.iter().any(|(name, ..)| name == *key))
    {
        return Err(Flaw::at(
            &table.span(),
            format!("the key `{missing}` is missing"),
        ));
    }
    for (name, value, span) in &mut pairs {
        let Some(words) = choices(name) else { continue };
        let message = format!("{name} is one of {}", words.join(", "));
        let word = words.iter().find(|word| word.eq_ignore_ascii_case(value));
        *value = (*word.ok_or(Flaw::at(span, message))?).into();
    }
    pairs.sort_by_key(|(name, ..)| known.iter().position(|key| key == name));
    Ok(pairs)
}

fn id(name: &Spanned<String>) -> Result<String, Flaw> {
    let message = "an id consists of letters, digits, _, - and ., with a letter first";
    if build::is_id(name.get_ref()) {
        Ok(name.get_ref().clone())
    } else {
        Err(Flaw::at(&name.span(), message))
    }
}

fn with_defaults(mut pairs: Vec<Pair>, defaults: &[(&str, &str)]) -> Vec<Pair> {
    let unset = defaults
        .iter()
        .filter(|(name, _)| !pairs.iter().any(|pair| pair.0 == *name));
    let missing: Vec<Pair> = unset.map(|(name, value)| pair(name, value)).collect();
    pairs.extend(missing);
    pairs
}

fn definition(
    resource: &super::file::Resource,
    agent: &str,
    metadata: &Metadata,
) -> Result<Definition, Flaw> {
    let mut operations = build::advised_operations(
        metadata,
        resource.promotable.is_some(),
        Some(MONITOR_INTERVAL),
    );
    operations
        .iter_mut()
        .flatten()
        .for_each(|pair| pair.2 = resource.id.span());
    let mut added = Vec::new();
    for written in &resource.operations {
        let written = checked(written, OPERATION_KEYS, 1)?;
        // An operation changes the advised one of its name and role, and keeps what it does not mention.
        let identity = |pairs: &[Pair]| {
            ["name", "role", "OCF_CHECK_LEVEL"].map(|key| {
                pairs
                    .iter()
                    .find(|pair| pair.0 == key)
                    .map(|pair| pair.1.clone())
            })
        };
        let place = operations
            .iter()
            .position(|advised| identity(advised) == identity(&written));
        let advised = place
            .map(|place| operations.remove(place))
            .unwrap_or_default();
        added.push(with_defaults(
            written,
            &advised
                .iter()
                .map(|(name, value, _)| (&**name, &**value))
                .collect::<Vec<_>>(),
        ));
    }
    operations.extend(added);
    let notify = if metadata.advertises(&ocfkit_ocf::Action::Notify) {
        "true"
    } else {
        "false"
    };
    let promotable = resource
        .promotable
        .as_ref()
        .map(|meta| with_defaults(pairs(meta), &[("promotable", "true"), ("notify", notify)]));
    Ok(Definition {
        id: id(&resource.id)?,
        agent: agent.into(),
        parameters: pairs(&resource.parameters),
        meta: pairs(&resource.meta),
        operations,
        clone: promotable.or(resource.clone.as_ref().map(pairs)),
        span: resource.id.span(),
    })
}

fn section(name: &str, children: impl IntoIterator<Item = Element>) -> Element {
    Element::named(name).holding(children)
}

/// `agents` has the full name and the metadata of each resource's agent.
pub fn from_file(
    file: &File,
    nodes: &[String],
    agents: &[(&str, &Metadata)],
) -> Result<Element, Flaw> {
    let mut resources: Vec<Element> = Vec::new();
    for (resource, (agent, metadata)) in file.resource.iter().zip(agents) {
        resources.push(definition(resource, agent, metadata)?.element());
    }
    for group in &file.group {
        let mut members = Vec::new();
        for member in &group.members {
            let place = resources.iter().position(|element| {
                element.name == "primitive" && element.get("id") == Some(member.get_ref())
            });
            members.push(resources.remove(place.ok_or_else(|| {
                Flaw::at(
                    &member.span(),
                    "this is no plain resource outside other groups",
                )
            })?));
        }
        resources.push(
            Element::new("group", &group.id.span())
                .with("id", id(&group.id)?)
                .holding(members),
        );
    }
    for device in &file.fence_device {
        let targets = device
            .targets
            .as_ref()
            .map_or(nodes.join(" "), |targets| targets.get_ref().0.join(" "));
        let parameters = with_defaults(pairs(&device.parameters), &[("pcmk_host_list", &targets)]);
        let agent = format!("stonith:{}", fence_agent::NAME);
        let id = id(&device.id)?;
        let meta = pairs(&device.meta);
        let span = device.id.span();
        resources.push(
            Definition {
                id,
                agent,
                parameters,
                meta,
                span,
                ..Definition::default()
            }
            .element(),
        );
    }
    let tables = |tag: &str,
                  tables: &[Spanned<Attributes>],
                  keys: &[&str],
                  required: usize,
                  defaults: &[(&str, &str)]| {
        let element = |(number, table): (usize, &Spanned<Attributes>)| {
            let mut element = Element::new(tag, &table.span())
                .with("id", format!("{}-{number}", tag.trim_start_matches("rsc_")));
            for (name, value, span) in with_defaults(checked(table, keys, required)?, defaults) {
                element = element.with(&name, value);
                element
                    .attributes
                    .last_mut()
                    .into_iter()
                    .for_each(|attribute| attribute.span = span.clone());
            }
            Ok(element)
        };
        (1..)
            .zip(tables)
            .map(element)
            .collect::<Result<Vec<Element>, Flaw>>()
    };
    let colocation_keys = [
        "rsc",
        "with-rsc",
        "score",
        "rsc-role",
        "with-rsc-role",
        "id",
    ];
    let order_keys = [
        "first",
        "then",
        "first-action",
        "then-action",
        "kind",
        "symmetrical",
        "id",
    ];
    let constraints = [
        tables(
            "rsc_location",
            &file.location,
            &["rsc", "node", "score", "role", "id"],
            3,
            &[],
        )?,
        tables(
            "rsc_colocation",
            &file.colocation,
            &colocation_keys,
            2,
            &[("score", "INFINITY")],
        )?,
        tables("rsc_order", &file.order, &order_keys, 2, &[])?,
    ];
    let levels = tables(
        "fencing-level",
        &file.fence_level,
        &["target", "index", "devices", "id"],
        3,
        &[],
    )?;
    Ok(Element::named("configuration").holding([
        section(
            "crm_config",
            build::set("cluster_property_set", "scenario", &pairs(&file.properties)),
        ),
        section(
            "nodes",
            nodes
                .iter()
                .map(|name| Element::named("node").with("uname", name)),
        ),
        section("resources", resources),
        section("constraints", constraints.concat()),
        section(
            "rsc_defaults",
            build::set(
                "meta_attributes",
                "defaults",
                &pairs(&file.resource_defaults),
            ),
        ),
        section("fencing-topology", levels),
    ]))
}

/// Makes any configuration fit the nodes here: their ids, their power switch, and no watchdog.
pub fn adapt(mut configuration: Element, nodes: &[String]) -> Element {
    fn rewire(element: &mut Element, found: &mut bool) {
        if element.get("class") == Some("stonith") {
            *found = true;
            if element.get("type") != Some(fence_agent::NAME) {
                *element = std::mem::take(element).with("type", fence_agent::NAME);
                let is_general = |pair: &Element| {
                    pair.get("name")
                        .is_some_and(|name| name.starts_with("pcmk_"))
                };
                let sets = element
                    .children
                    .iter_mut()
                    .filter(|set| set.name == "instance_attributes");
                sets.for_each(|set| set.children.retain(is_general));
            }
        }
        element.children.retain(|child| {
            !matches!(
                child.get("name"),
                Some("have-watchdog" | "stonith-watchdog-timeout" | "dc-deadtime")
            ) && !matches!(&*child.name, "alerts" | "acls")
        });
        element
            .children
            .iter_mut()
            .for_each(|child| rewire(child, found));
    }
    let mut has_device = false;
    rewire(&mut configuration, &mut has_device);
    let switch = Definition {
        id: "power".into(),
        agent: format!("stonith:{}", fence_agent::NAME),
        parameters: vec![pair("pcmk_host_list", nodes.join(" "))],
        ..Definition::default()
    };
    let numbers: BTreeMap<&str, usize> = nodes.iter().map(String::as_str).zip(1..).collect();
    for section in &mut configuration.children {
        match section.name.as_str() {
            "crm_config" => section.children.extend(build::set(
                "cluster_property_set",
                "ocfkit",
                &[pair("dc-deadtime", "2s")],
            )),
            "resources" if !has_device => section.children.push(switch.element()),
            "nodes" => section.children.iter_mut().for_each(|node| {
                *node = node.clone().with(
                    "id",
                    numbers
                        .get(node.get("uname").unwrap_or_default())
                        .unwrap_or(&0),
                )
            }),
            _ => {}
        }
    }
    configuration
}
