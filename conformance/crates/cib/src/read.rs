//! From CIB elements to the model.

use std::collections::HashMap;

use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::Element;

use crate::names::Names;
use crate::{Cib, Kind, Level, Node, Operation, Resource, Setting, Settings};

/// Beyond this many names, looking for a similar one would take longer than it is worth.
const MAX_SUGGESTED: usize = 2000;

#[derive(Default)]
pub(super) struct Reader<'a> {
    pub cib: Cib,
    /// Every element that has an id, by name and id.
    pub by_id: HashMap<(&'a str, &'a str), &'a Element>,
    /// The resources that were made from each template.
    pub derived: HashMap<&'a str, Vec<usize>>,
    pub top_level: std::cell::OnceCell<Names>,
}

impl Cib {
    pub fn read(configuration: &Element) -> Self {
        let mut reader = Reader::default();
        reader.collect_ids(configuration);
        let section = |name: &'static str| {
            configuration
                .all(name)
                .flat_map(|section| &section.children)
        };
        let mut settings = |name: &str, tag: &str| {
            configuration
                .child(name)
                .map(|section| reader.settings(section, tag))
                .unwrap_or_default()
        };
        (
            reader.cib.properties,
            reader.cib.resource_defaults,
            reader.cib.operation_defaults,
        ) = (
            settings("crm_config", "cluster_property_set"),
            settings("rsc_defaults", "meta_attributes"),
            settings("op_defaults", "meta_attributes"),
        );
        for node in section("nodes") {
            let kind = if node.get("type") == Some("remote") {
                "remote"
            } else {
                "cluster"
            };
            let id = node.get("id").unwrap_or_default();
            let settings = reader.settings(node, "instance_attributes");
            let stored = settings
                .into_iter()
                .map(|(name, setting)| (name, setting.value))
                .collect();
            let index = reader.add_node(node.get("uname").unwrap_or(id), id, kind, stored);
            let utilization = reader.settings(node, "utilization");
            reader.cib.nodes[index].utilization.extend(utilization);
        }
        section("resources").for_each(|element| reader.resource(element, None));

        section("constraints").for_each(|element| reader.constraint(element));
        section("fencing-topology").for_each(|element| reader.level(element));
        reader.cib
    }
}

fn is_same_value(first: &str, second: &str) -> bool {
    let truths = ocfkit_ocf::boolean(first).zip(ocfkit_ocf::boolean(second));
    truths.map_or(first.eq_ignore_ascii_case(second), |(first, second)| {
        first == second
    })
}

impl<'a> Reader<'a> {
    fn collect_ids(&mut self, element: &'a Element) {
        if let Some(id) = element.get("id") {
            self.by_id.entry((&element.name, id)).or_insert(element);
        }
        element
            .children
            .iter()
            .for_each(|child| self.collect_ids(child));
    }

    /// Returns its index.
    fn add_node(
        &mut self,
        name: &str,
        id: &str,
        kind: &str,
        mut attributes: std::collections::BTreeMap<String, String>,
    ) -> usize {
        match self.cib.node(name) {
            // The list of nodes calls a guest remote too.
            Some(listed) => {
                self.cib.nodes[listed]
                    .attributes
                    .insert("#kind".into(), kind.into());
                listed
            }
            None => {
                attributes.extend(
                    [("#uname", name), ("#id", id), ("#kind", kind)]
                        .map(|(name, value)| (name.into(), value.into())),
                );
                self.cib.nodes.push(Node {
                    name: name.into(),
                    attributes,
                    utilization: Settings::new(),
                });
                self.cib.nodes.len() - 1
            }
        }
    }

    /// The element itself, or the one that its `id-ref` names.
    pub fn resolve(&mut self, element: &'a Element) -> Option<&'a Element> {
        let Some(id) = element.get("id-ref") else {
            return Some(element);
        };
        // Sets of either kind can be borrowed as the other.
        let names = [&*element.name, "instance_attributes", "meta_attributes"];
        let found = names
            .iter()
            .take(if element.name.ends_with("_attributes") {
                3
            } else {
                1
            })
            .find_map(|name| self.by_id.get(&(*name, id)).copied());
        if found.is_none() {
            self.cib
                .mistakes
                .push(element.flaw_at("id-ref", format!("no <{}> has the id {id}", element.name)));
        }
        found
    }

    /// The values in an element's sets of one kind. The set with the highest score wins, and then the first.
    fn settings(&mut self, owner: &'a Element, tag: &str) -> Settings {
        let mut sets: Vec<&Element> = owner.all(tag).filter_map(|set| self.resolve(set)).collect();
        let score = |set: &Element| set.get("score").and_then(super::score).unwrap_or(0);
        sets.sort_by_key(|set| (set.child("rule").is_some(), std::cmp::Reverse(score(set))));
        let mut settings = Settings::new();
        let mut winning_scores: HashMap<&str, i64> = HashMap::new();
        for set in sets {
            let conditional = set.child("rule").is_some();
            if conditional {
                self.cib.unevaluated.push(set.flaw(format!(
                    "a rule decides when {} applies, so only its names and types are checked",
                    set.get("id").unwrap_or(tag)
                )));
            }
            for written in set.all("nvpair") {
                let Some(pair) = self.resolve(written) else {
                    continue;
                };
                if let Some(name) = written.attribute("name").or(pair.attribute("name")) {
                    let value = pair.get("value").unwrap_or_default();
                    let setting = Setting {
                        value: value.into(),
                        span: name.span.clone(),
                        conditional,
                    };
                    let winner = settings.entry(name.value.clone()).or_insert(setting);
                    let is_tied =
                        *winning_scores.entry(&name.value).or_insert(score(set)) == score(set);
                    if is_tied && !conditional && !is_same_value(&winner.value, value) {
                        let owner = owner.get("id").unwrap_or(&owner.name);
                        let message =
                            format!("{owner} sets {} twice, to different values", name.value);
                        self.cib.repeated.push(
                            Flaw::at(&name.span, message)
                                .about(owner)
                                .about(&name.value),
                        );
                    }
                }
            }
        }
        settings
    }

    fn operations(&mut self, owner: &'a Element) -> Vec<Operation> {
        let lists: Vec<&Element> = owner
            .all("operations")
            .filter_map(|list| self.resolve(list))
            .collect();
        let read = |op: &'a Element| {
            let mut settings = self.settings(op, "instance_attributes");
            settings.extend(self.settings(op, "meta_attributes"));
            settings.extend(op.attributes.iter().map(|it| {
                (
                    it.name.clone(),
                    Setting {
                        value: it.value.clone(),
                        span: it.span.clone(),
                        conditional: false,
                    },
                )
            }));
            let name = ocfkit_ocf::Action::named(op.get("name").unwrap_or_default());
            Operation {
                name,
                span: op.span.clone(),
                settings,
            }
        };
        let all: Vec<Operation> = lists
            .into_iter()
            .flat_map(|list| list.all("op"))
            .map(read)
            .collect();
        all.into_iter()
            .filter(|op| op.get("enabled").and_then(ocfkit_ocf::boolean) != Some(false))
            .collect()
    }

    fn resource(&mut self, element: &'a Element, parent: Option<usize>) {
        let kind = match element.name.as_str() {
            "primitive" => Kind::Primitive,
            "group" => Kind::Group,
            "clone" | "master" => Kind::Clone,
            "bundle" => Kind::Bundle,
            _ => return,
        };
        let index = self.cib.resources.len();
        let id = element.get("id").unwrap_or_default();
        let template = element.get("template").and_then(|name| {
            self.derived.entry(name).or_default().push(index);
            let found = self.by_id.get(&("template", name)).copied();
            self.cib.mistakes.extend(
                found
                    .is_none()
                    .then(|| element.flaw_at("template", format!("there is no template {name}"))),
            );
            found
        });
        let agent: Vec<&str> = ["class", "provider", "type"]
            .iter()
            .filter_map(|part| template.unwrap_or(element).get(part))
            .collect();
        let mut parameters = Settings::new();
        let mut meta = Settings::new();
        let mut utilization = Settings::new();
        let mut operations: Vec<Operation> = Vec::new();
        for source in template.into_iter().chain([element]) {
            parameters.extend(self.settings(source, "instance_attributes"));
            meta.extend(self.settings(source, "meta_attributes"));
            utilization.extend(self.settings(source, "utilization"));
            let own = self.operations(source);
            operations.retain(|inherited| {
                !own.iter()
                    .any(|op| op.name == inherited.name && op.get("role") == inherited.get("role"))
            });
            operations.extend(own);
        }
        for (name, setting) in parent
            .iter()
            .flat_map(|&parent| &self.cib.resources[parent].parameters)
            .filter(|_| kind != Kind::Bundle)
        {
            // A container's parameters reach every member, which need not know them all.
            parameters.entry(name.clone()).or_insert_with(|| Setting {
                span: Flaw::NOWHERE,
                ..setting.clone()
            });
        }
        let implied = |value: &str| Setting {
            value: value.into(),
            span: element.span.clone(),
            conditional: false,
        };
        let mut imply = |name: &str, value: &str| drop(meta.insert(name.into(), implied(value)));
        let container = ["docker", "podman", "rkt"]
            .iter()
            .find_map(|name| element.child(name));
        let promoted = container
            .and_then(|container| container.get("promoted-max").or(container.get("masters")))
            .filter(|count| *count != "0");
        if element.name == "master"
            || promoted
                .inspect(|count| imply("promoted-max", count))
                .is_some()
        {
            imply("promotable", "true");
        }
        container.inspect(|container| {
            imply(
                "clone-max",
                container.get("replicas").or(promoted).unwrap_or("1"),
            )
        });
        if agent == ["ocf", "pacemaker", "remote"] {
            self.add_node(id, id, "remote", Default::default());
        } else if let Some(guest) = meta.get("remote-node") {
            self.add_node(&guest.value, &guest.value, "container", Default::default());
        }
        if meta
            .get("collocated")
            .is_some_and(|it| ocfkit_ocf::boolean(&it.value) == Some(false))
        {
            self.cib.unevaluated.push(element.flaw(format!(
                "{id} has collocated=false, so its placement is not checked"
            )));
        }
        if self.cib.index.insert(id.into(), index).is_some() {
            self.cib
                .mistakes
                .push(element.flaw_at("id", format!("another resource already has the id {id}")));
        }
        parent.inspect(|&parent| self.cib.resources[parent].children.push(index));
        let span = element
            .attribute("id")
            .map_or(&element.span, |id| &id.span)
            .clone();
        let id = id.into();
        let children = Vec::new();
        let agent = agent.join(":");
        self.cib.resources.push(Resource {
            id,
            kind,
            span,
            parent,
            children,
            agent,
            parameters,
            meta,
            utilization,
            operations,
        });
        element
            .children
            .iter()
            .for_each(|child| self.resource(child, Some(index)));
    }

    /// The resources that an attribute names: one, or those of a tag or a template.
    pub fn named(&mut self, element: &Element, attribute: &str) -> Vec<usize> {
        let Some(id) = element.get(attribute) else {
            self.cib.mistakes.push(element.flaw(format!(
                "{} lacks {attribute}",
                element.get("id").unwrap_or(&element.name)
            )));
            return Vec::new();
        };
        self.lookup(id, element, attribute)
    }

    fn lookup(&mut self, id: &str, element: &Element, attribute: &str) -> Vec<usize> {
        let derived = |id: &str| {
            self.by_id
                .get(&("template", id))
                .map(|_| self.derived.get(id).cloned().unwrap_or_default())
        };
        let direct = |id: &str| {
            self.cib
                .find(id)
                .map(|found| vec![found])
                .or_else(|| derived(id))
        };
        let members = |tag: &&Element| {
            tag.all("obj_ref")
                .filter_map(|it| direct(it.get("id")?))
                .flatten()
                .collect()
        };
        let tagged = || self.by_id.get(&("tag", id)).map(members);
        direct(id).or_else(tagged).unwrap_or_else(|| {
            let hint = suggestion(
                id,
                self.cib
                    .resources
                    .iter()
                    .take(MAX_SUGGESTED)
                    .map(|resource| &*resource.id),
            );
            self.cib.mistakes.push(
                element
                    .flaw_at(attribute, format!("there is no resource {id}{hint}"))
                    .about(id),
            );
            Vec::new()
        })
    }

    /// The node that an attribute names. A file that lists no nodes can name any.
    pub fn node_named(&mut self, element: &Element, attribute: &str) -> Option<usize> {
        let name = element.get(attribute)?;
        let found = self.cib.node(name);
        if found.is_none() && !self.cib.nodes.is_empty() && !self.cib.is_replica(name) {
            let hint = suggestion(name, self.cib.nodes.iter().map(|node| &*node.name));
            self.cib.mistakes.push(
                element
                    .flaw_at(attribute, format!("there is no node {name}{hint}"))
                    .about(name),
            );
        }
        found
    }

    pub fn pattern(
        &mut self,
        element: &Element,
        attribute: &str,
        pattern: &str,
    ) -> Option<regex_lite::Regex> {
        let compiled = regex_lite::Regex::new(pattern).ok();
        self.cib.unread.extend(compiled.is_none().then(|| {
            element.flaw_at(
                attribute,
                format!("ocfkit cannot read the pattern {pattern}"),
            )
        }));
        compiled
    }

    fn level(&mut self, element: &Element) {
        let named = self.node_named(element, "target");
        let pattern = element
            .get("target-pattern")
            .and_then(|pattern| self.pattern(element, "target-pattern", pattern));
        let is_target = |(index, node): &(usize, &Node)| {
            let by_attribute = element
                .get("target-attribute")
                .and_then(|name| node.attributes.get(name))
                .is_some_and(|value| Some(&**value) == element.get("target-value"));
            named == Some(*index)
                || by_attribute
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(&node.name))
        };
        let targets = self
            .cib
            .nodes
            .iter()
            .enumerate()
            .filter(is_target)
            .map(|(index, _)| index)
            .collect();
        let listed = element
            .get("devices")
            .unwrap_or_default()
            .split(',')
            .map(str::trim);
        let names = listed.filter(|name| !name.is_empty() && *name != "watchdog");
        let devices = names
            .flat_map(|name| self.lookup(name, element, "devices"))
            .collect();
        let index = element
            .get("index")
            .and_then(|index| index.parse().ok())
            .unwrap_or(1);
        self.cib.levels.push(Level {
            index,
            targets,
            devices,
        });
    }
}
