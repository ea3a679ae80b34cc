//! Reads an `<rsc_location>` as one location for each resource and rule.

use ocfkit_source::xml::Element;

use super::id_index::IdIndex;
use super::reader::Reader;
use super::resource_set::{ResourceSet, has_sets};
use super::rule;
use crate::model::node::NAME_ATTRIBUTE;
use crate::{Location, NodeIndex, NodeScore, ResourceIndex, Role, parse_score};

/// The scores that a location's `node`, or one of its rules, gives.
struct Preference<'a> {
    /// The role that the rule is limited to.
    role: Option<&'a str>,
    scores: Vec<NodeScore>,
}

impl<'a> Reader<'a> {
    pub(super) fn read_location(&mut self, element: &'a Element, id: &str) {
        let Some(sets) = self.read_located_resources(element) else {
            return;
        };
        let preferences = self.read_preferences(element, id, &sets);
        for set in &sets {
            for preference in &preferences {
                let role = preference.role.or(set.qualifier).or(element.get("role"));
                for &resource in &set.members {
                    self.cib.locations.push(Location {
                        id: id.into(),
                        span: element.span.clone(),
                        resource,
                        role: role.map_or(Role::Started, Role::from_name),
                        scores: preference.scores.clone(),
                    });
                }
            }
        }
    }

    /// `None` if they are given by a pattern that cannot be read.
    fn read_located_resources(&mut self, element: &'a Element) -> Option<Vec<ResourceSet<'a>>> {
        let sets = match element.get("rsc-pattern") {
            Some(pattern) => vec![ResourceSet {
                members: self.match_resources(element, pattern)?,
                sequential: false,
                qualifier: None,
            }],
            None if has_sets(element) => self.read_sets(element, "role"),
            None => vec![self.read_side(element, "rsc", "role")],
        };
        Some(sets)
    }

    /// The top-level resources that an `rsc-pattern` picks. A leading `!` inverts it.
    fn match_resources(&mut self, element: &Element, written: &str) -> Option<Vec<ResourceIndex>> {
        let is_inverted = written.starts_with('!');
        let pattern = written.strip_prefix('!').unwrap_or(written);
        let compiled = self.compile_pattern(element, "rsc-pattern", pattern)?;
        let cib = &self.cib;
        let id_index = self.id_index.get_or_init(|| IdIndex::new(cib));
        let candidates = match id_index.candidates(pattern) {
            Some(candidates) if !is_inverted => candidates,
            _ => cib.resource_indices().collect(),
        };
        let is_picked = |&resource: &ResourceIndex| {
            cib.is_top_level(resource) && compiled.is_match(cib.id(resource)) != is_inverted
        };
        Some(candidates.into_iter().filter(is_picked).collect())
    }

    fn read_preferences(
        &mut self,
        element: &'a Element,
        id: &str,
        sets: &[ResourceSet],
    ) -> Vec<Preference<'a>> {
        let mut preferences = Vec::new();
        if element.get("node").is_some() {
            let node = self.resolve_node(element, "node");
            let scores = match (node, self.read_score(element)) {
                (Some(node), Some(score)) => vec![NodeScore { node, score }],
                _ => Vec::new(),
            };
            preferences.push(Preference { role: None, scores });
        } else if element.child("rule").is_none() {
            let message = format!("{id} has neither a node nor a rule");
            self.cib.mistakes.push(element.flaw(message));
        }
        for written in element.children_named("rule") {
            let Some(rule) = self.resolve_id_ref(written) else {
                continue;
            };
            match self.evaluate_rule(rule) {
                Ok(preference) => preferences.push(preference),
                Err(reason) => {
                    self.skip(rule, format!("{id} {reason}"));
                    for &member in sets.iter().flat_map(|set| &set.members) {
                        self.cib
                            .placed_at_run_time
                            .insert(self.cib.top_level(member));
                    }
                }
            }
        }
        preferences
    }

    /// The error says why only a running cluster can evaluate the rule.
    fn evaluate_rule(&mut self, rule: &'a Element) -> Result<Preference<'a>, String> {
        let fixed_score = self.read_score(rule);
        for expression in rule.children_named("expression") {
            if compares_node_name(expression) {
                // This records a mistake if there is no such node.
                self.resolve_node(expression, "value");
            }
        }
        let stored_score = |node: NodeIndex| {
            parse_score(self.cib.nodes[node].attribute(rule.get("score-attribute")?)?)
        };
        let mut scores = Vec::new();
        for node in rule::matching_nodes(rule, &self.cib.nodes)? {
            if let Some(score) = fixed_score.or_else(|| stored_score(node)) {
                scores.push(NodeScore { node, score });
            }
        }
        Ok(Preference {
            role: rule.get("role"),
            scores,
        })
    }
}

fn compares_node_name(expression: &Element) -> bool {
    expression.get("attribute") == Some(NAME_ATTRIBUTE)
        && matches!(expression.get("operation"), Some("eq" | "ne"))
        && expression.get("value-source").is_none()
}
