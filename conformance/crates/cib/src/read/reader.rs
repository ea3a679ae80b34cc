//! What reading every part of a configuration needs: references and attribute sets.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::HashMap;

use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::{Attribute, Element};
use regex_lite::Regex;

use super::id_index::IdIndex;
use crate::{Cib, Node, NodeIndex, NodeKind, ResourceIndex, Setting, Settings, parse_score};

/// Beyond this many names, looking for a similar one would take longer than it is worth.
const MAX_SUGGESTED: usize = 2000;

/// Builds a [`Cib`], and records in it whatever is wrong with the elements.
#[derive(Default)]
pub(super) struct Reader<'a> {
    pub cib: Cib,
    /// Every element that has an id, by its tag and that id.
    elements: HashMap<(&'a str, &'a str), &'a Element>,
    /// The resources that were made from each template.
    pub resources_by_template: HashMap<&'a str, Vec<ResourceIndex>>,
    /// Built when the first constraint with a pattern needs it.
    pub id_index: OnceCell<IdIndex>,
}

impl<'a> Reader<'a> {
    pub fn new(configuration: &'a Element) -> Self {
        let mut reader = Self::default();
        reader.index_elements(configuration);
        reader
    }

    fn index_elements(&mut self, element: &'a Element) {
        if let Some(id) = element.get("id") {
            self.elements.entry((&element.name, id)).or_insert(element);
        }
        for child in &element.children {
            self.index_elements(child);
        }
    }

    pub fn find_element(&self, tag: &str, id: &str) -> Option<&'a Element> {
        self.elements.get(&(tag, id)).copied()
    }

    /// A node that is already listed only changes its kind, since `<nodes>` calls a guest remote.
    pub fn add_node(
        &mut self,
        name: &str,
        id: &str,
        kind: NodeKind,
        attributes: Settings,
    ) -> NodeIndex {
        if let Some(listed) = self.cib.find_node(name) {
            self.cib.nodes[listed].set_kind(kind);
            return listed;
        }
        self.cib.nodes.push(Node::new(name, id, kind, attributes));
        self.cib.nodes.len() - 1
    }

    /// The element itself, or the one that its `id-ref` names.
    pub fn resolve_id_ref(&mut self, element: &'a Element) -> Option<&'a Element> {
        let Some(id) = element.get("id-ref") else {
            return Some(element);
        };
        let mut found = self.find_element(&element.name, id);
        // Sets of either kind can be borrowed as the other.
        if element.name.ends_with("_attributes") {
            found = found
                .or_else(|| self.find_element("instance_attributes", id))
                .or_else(|| self.find_element("meta_attributes", id));
        }
        if found.is_none() {
            let message = format!("no <{}> has the id {id}", element.name);
            self.cib.mistakes.push(element.flaw_at("id-ref", message));
        }
        found
    }

    /// The children with this tag, each with its `id-ref` resolved.
    pub fn resolve_children(&mut self, parent: &'a Element, tag: &str) -> Vec<&'a Element> {
        parent
            .children_named(tag)
            .filter_map(|child| self.resolve_id_ref(child))
            .collect()
    }

    /// The values in an element's sets with this tag. The set with the highest score wins, and
    /// then the first.
    pub fn read_settings(&mut self, owner: &'a Element, set_tag: &str) -> Settings {
        let mut sets = self.resolve_children(owner, set_tag);
        sets.sort_by_key(|set| (has_rule(set), Reverse(set_score(set))));
        let mut settings = Settings::new();
        let mut winning_scores: HashMap<&str, i64> = HashMap::new();
        for set in sets {
            let conditional = has_rule(set);
            let score = set_score(set);
            if conditional {
                let id = set.get("id").unwrap_or(set_tag);
                self.cib.unevaluated.push(set.flaw(format!(
                    "a rule decides when {id} applies, so only its names and types are checked"
                )));
            }
            for written in set.children_named("nvpair") {
                let Some(nvpair) = self.resolve_id_ref(written) else {
                    continue;
                };
                let Some(name) = written.attribute("name").or(nvpair.attribute("name")) else {
                    continue;
                };
                let value = nvpair.get("value").unwrap_or_default();
                let winner = settings.entry(name.value.clone()).or_insert(Setting {
                    value: value.into(),
                    span: name.span.clone(),
                    conditional,
                });
                let winning_score = *winning_scores.entry(&name.value).or_insert(score);
                if winning_score == score && !conditional && !is_same_value(&winner.value, value) {
                    self.cib.conflicting_settings.push(set_twice(owner, name));
                }
            }
        }
        settings
    }

    /// The resources that an attribute names: one, or those of a tag or a template.
    pub fn resolve_resources(&mut self, element: &Element, attribute: &str) -> Vec<ResourceIndex> {
        let Some(id) = element.get(attribute) else {
            let message = format!("{} lacks {attribute}", id_or_tag(element));
            self.cib.mistakes.push(element.flaw(message));
            return Vec::new();
        };
        self.resolve_resource_id(id, element, attribute)
    }

    /// The resources that an id stands for. An unknown id is a mistake at the element's attribute.
    pub fn resolve_resource_id(
        &mut self,
        id: &str,
        element: &Element,
        attribute: &str,
    ) -> Vec<ResourceIndex> {
        if let Some(resources) = self.find_untagged(id).or_else(|| self.find_tagged(id)) {
            return resources;
        }
        let known = self.cib.resources.iter().take(MAX_SUGGESTED);
        let hint = suggestion(id, known.map(|resource| resource.id.as_str()));
        let flaw = element.flaw_at(attribute, format!("there is no resource {id}{hint}"));
        self.cib.mistakes.push(flaw.with_name(id));
        Vec::new()
    }

    /// The resource with this id, or those that were made from the template with it.
    fn find_untagged(&self, id: &str) -> Option<Vec<ResourceIndex>> {
        if let Some(resource) = self.cib.find_resource(id) {
            return Some(vec![resource]);
        }
        self.find_element("template", id)?;
        Some(
            self.resources_by_template
                .get(id)
                .cloned()
                .unwrap_or_default(),
        )
    }

    fn find_tagged(&self, id: &str) -> Option<Vec<ResourceIndex>> {
        let references = self.find_element("tag", id)?.children_named("obj_ref");
        let members = references.filter_map(|reference| self.find_untagged(reference.get("id")?));
        Some(members.flatten().collect())
    }

    /// The node that an attribute names. A file that lists no nodes can name any.
    pub fn resolve_node(&mut self, element: &Element, attribute: &str) -> Option<NodeIndex> {
        let name = element.get(attribute)?;
        let found = self.cib.find_node(name);
        if found.is_none() && !self.cib.nodes.is_empty() && !self.cib.is_bundle_node(name) {
            let hint = suggestion(name, self.cib.nodes.iter().map(|node| node.name.as_str()));
            let flaw = element.flaw_at(attribute, format!("there is no node {name}{hint}"));
            self.cib.mistakes.push(flaw.with_name(name));
        }
        found
    }

    pub fn compile_pattern(
        &mut self,
        element: &Element,
        attribute: &str,
        pattern: &str,
    ) -> Option<Regex> {
        let compiled = Regex::new(pattern).ok();
        if compiled.is_none() {
            let message = format!("ocfkit cannot read the pattern {pattern}");
            self.cib.unread.push(element.flaw_at(attribute, message));
        }
        compiled
    }

    pub fn read_score(&mut self, element: &Element) -> Option<i64> {
        let text = element.get("score")?;
        let parsed = parse_score(text);
        if parsed.is_none() {
            let message = format!("{text:?} is not a score");
            self.cib.mistakes.push(element.flaw_at("score", message));
        }
        parsed
    }

    /// Records that the element is left out, because only a running cluster can evaluate it.
    pub fn skip(&mut self, element: &Element, reason: String) {
        self.cib.unevaluated.push(element.flaw(reason));
    }
}

/// What messages call an element.
pub(super) fn id_or_tag(element: &Element) -> &str {
    element.get("id").unwrap_or(&element.name)
}

pub(super) fn flag(element: &Element, attribute: &str) -> Option<bool> {
    element.get(attribute).and_then(ocfkit_ocf::parse_boolean)
}

fn has_rule(set: &Element) -> bool {
    set.child("rule").is_some()
}

fn set_score(set: &Element) -> i64 {
    set.get("score").and_then(parse_score).unwrap_or(0)
}

fn is_same_value(first: &str, second: &str) -> bool {
    match (
        ocfkit_ocf::parse_boolean(first),
        ocfkit_ocf::parse_boolean(second),
    ) {
        (Some(first), Some(second)) => first == second,
        _ => first.eq_ignore_ascii_case(second),
    }
}

fn set_twice(owner: &Element, name: &Attribute) -> Flaw {
    let owner = id_or_tag(owner);
    let message = format!("{owner} sets {} twice, to different values", name.value);
    Flaw::at(&name.span, message)
        .with_name(owner)
        .with_name(&name.value)
}
