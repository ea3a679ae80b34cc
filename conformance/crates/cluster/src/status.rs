//! The cluster's status, as `crm_mon` reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ocfkit_cib::parse_score;
use ocfkit_ocf::role_is_promoted;
use ocfkit_source::xml::{self, Element};

type ByResource<T> = BTreeMap<String, T>;
type ByNode<T> = BTreeMap<String, T>;

#[derive(Clone, Copy, PartialEq)]
pub enum NodeState {
    Online,
    Standby,
    Joining,
    Offline,
    /// Lost, and not yet fenced.
    Unclean,
}

impl NodeState {
    fn from_element(node: &Element) -> Self {
        if is_true(node, "unclean") {
            Self::Unclean
        } else if is_true(node, "pending") {
            Self::Joining
        } else if !is_true(node, "online") {
            Self::Offline
        } else if is_true(node, "standby") {
            Self::Standby
        } else {
            Self::Online
        }
    }

    /// Whether the node has joined the cluster, on standby or not.
    pub fn is_member(self) -> bool {
        matches!(self, Self::Online | Self::Standby)
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Online => "online",
            Self::Standby => "standby",
            Self::Joining => "joining",
            Self::Offline => "offline",
            Self::Unclean => "unclean",
        })
    }
}

/// What Pacemaker believes about its nodes and primitive resources.
#[derive(Clone, Default, PartialEq)]
pub struct ClusterStatus {
    /// The designated controller.
    pub dc: Option<String>,
    pub nodes: ByNode<NodeState>,
    /// The nodes on which each primitive is active and has not failed.
    pub running: ByResource<BTreeSet<String>>,
    pub promoted: ByResource<BTreeSet<String>>,
    /// The same as `running` in the order of the instances, which settles a tie of scores.
    instances: ByResource<Vec<String>>,
    pub blocked: BTreeSet<String>,
    /// The promotion scores.
    pub scores: ByResource<ByNode<String>>,
    pub fail_counts: ByResource<ByNode<i64>>,
}

impl ClusterStatus {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let root = xml::parse(text).ok()?;
        let current_dc = root.child("summary")?.child("current_dc")?;
        let mut status = Self {
            dc: current_dc.get("name").map(String::from),
            ..Self::default()
        };
        for (name, node) in nodes_in(&root, "nodes") {
            let state = NodeState::from_element(node);
            status.nodes.insert(name.into(), state);
        }
        for resources in root.children_named("resources") {
            status.read_resources(resources);
        }
        for (name, node) in nodes_in(&root, "node_attributes") {
            status.read_scores(name, &node.children);
        }
        for (name, node) in nodes_in(&root, "node_history") {
            status.read_fail_counts(name, &node.children);
        }
        Some(status)
    }

    pub fn is_member(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|state| state.is_member())
    }

    pub fn is_running(&self, resource: &str, node: &str) -> bool {
        let nodes = self.running.get(resource);
        nodes.is_some_and(|nodes| nodes.contains(node))
    }

    pub fn is_promoted(&self, resource: &str, node: &str) -> bool {
        let nodes = self.promoted.get(resource);
        nodes.is_some_and(|nodes| nodes.contains(node))
    }

    pub fn promotion_score(&self, resource: &str, node: &str) -> Option<&str> {
        Some(self.scores.get(resource)?.get(node)?)
    }

    /// The node that Pacemaker would promote next, by the current scores.
    pub fn successor(&self, resource: &str) -> Option<&str> {
        // Reversed because `max_by_key` takes the last of equals, and Pacemaker the first.
        let candidates = self.instances.get(resource)?.iter().rev();
        candidates
            .map(String::as_str)
            .filter(|node| !self.is_promoted(resource, node))
            .max_by_key(|node| self.promotion_score(resource, node).and_then(parse_score))
    }

    /// Reads the primitives at or below an element.
    fn read_resources(&mut self, element: &Element) {
        if element.name != "resource" {
            for child in &element.children {
                self.read_resources(child);
            }
            return;
        }
        let id = primitive_id(element);
        let is_healthy = !is_true(element, "failed") || is_true(element, "failure_ignored");
        let nodes: Vec<String> = element
            .children_named("node")
            .filter_map(|node| node.get("name"))
            .filter(|name| is_healthy && self.is_member(name))
            .map(String::from)
            .collect();
        if element.get("role").and_then(role_is_promoted) == Some(true) {
            let promoted = self.promoted.entry(id.clone()).or_default();
            promoted.extend(nodes.clone());
        }
        if is_true(element, "blocked") {
            self.blocked.insert(id.clone());
        }
        let instances = self.instances.entry(id.clone()).or_default();
        instances.extend(nodes.clone());
        self.running.entry(id).or_default().extend(nodes);
    }

    fn read_scores(&mut self, node: &str, attributes: &[Element]) {
        for attribute in attributes {
            if let Some(name) = attribute.get("name")
                && let Some(resource) = name.strip_prefix("master-")
                && let Some(value) = attribute.get("value")
            {
                let scores = self.scores.entry(resource.into()).or_default();
                scores.insert(node.into(), value.into());
            }
        }
    }

    fn read_fail_counts(&mut self, node: &str, histories: &[Element]) {
        for history in histories {
            if let Some(count) = history.get("fail-count").and_then(parse_score)
                && count > 0
            {
                let counts = self.fail_counts.entry(primitive_id(history)).or_default();
                counts.insert(node.into(), count);
            }
        }
    }
}

fn is_true(element: &Element, attribute: &str) -> bool {
    element.get(attribute) == Some("true")
}

/// The element's id, without a clone instance's number.
fn primitive_id(element: &Element) -> String {
    let id = element.get("id").unwrap_or_default();
    id.split(':').next().unwrap_or_default().into()
}

/// The `<node>` elements of a section, with their names.
fn nodes_in<'a>(root: &'a Element, section: &str) -> impl Iterator<Item = (&'a str, &'a Element)> {
    root.children_named(section)
        .flat_map(|section| section.children_named("node"))
        .filter_map(|node| Some((node.get("name")?, node)))
}
