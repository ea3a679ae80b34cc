//! Nodes, resources and constraints.

use std::collections::{BTreeMap, HashMap, HashSet};

use ocfkit_ocf::Action;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::{Flaw, Span};

pub const INFINITY: i64 = 1_000_000;

#[derive(Clone)]
pub struct Setting {
    pub value: String,
    pub span: Span,
    /// Whether a rule decides when it applies.
    pub conditional: bool,
}

pub type Settings = BTreeMap<String, Setting>;

#[derive(Default)]
pub struct Cib {
    pub nodes: Vec<Node>,
    pub properties: Settings,
    pub resource_defaults: Settings,
    pub operation_defaults: Settings,
    /// Parents come before their children.
    pub resources: Vec<Resource>,
    pub locations: Vec<Location>,
    pub colocations: Vec<Colocation>,
    pub orders: Vec<Order>,
    pub levels: Vec<Level>,
    /// The name of the designated controller, if the file records a running cluster.
    pub controller: Option<String>,
    /// References to nothing, and values that cannot be read.
    pub mistakes: Vec<Flaw>,
    /// What cannot be evaluated without a running cluster.
    pub unevaluated: Vec<Flaw>,
    /// What bears on the cluster, and could not be read at all.
    pub unread: Vec<Flaw>,
    /// Settings that have another value too, with nothing to say which wins.
    pub repeated: Vec<Flaw>,
    /// The top-level resources with a location rule that only a running cluster can evaluate.
    pub placed_at_run_time: HashSet<usize>,
    pub(super) index: HashMap<String, usize>,
}

pub struct Node {
    pub name: String,
    /// With `#uname`, `#id` and `#kind`.
    pub attributes: BTreeMap<String, String>,
    pub utilization: Settings,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Primitive,
    Group,
    Clone,
    Bundle,
}

pub struct Resource {
    pub id: String,
    pub kind: Kind,
    pub span: Span,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// `class:provider:type` or `class:type`; empty unless it is a primitive.
    pub agent: String,
    pub parameters: Settings,
    pub meta: Settings,
    pub utilization: Settings,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    pub name: Action,
    pub span: Span,
    pub settings: Settings,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Started,
    Promoted,
    Unpromoted,
}

pub struct Location {
    pub id: String,
    pub span: Span,
    pub resource: usize,
    pub role: Role,
    /// By the node's index.
    pub scores: Vec<(usize, i64)>,
}

pub struct Colocation {
    pub id: String,
    pub span: Span,
    pub dependent: (usize, Role),
    pub primary: (usize, Role),
    pub score: i64,
    pub attribute: String,
}

pub struct Order {
    pub id: String,
    pub span: Span,
    /// Each with its action.
    pub first: (usize, Action),
    pub then: (usize, Action),
    pub mandatory: bool,
    pub symmetrical: bool,
}

pub struct Level {
    pub index: u32,
    pub targets: Vec<usize>,
    pub devices: Vec<usize>,
}

/// A score, with Pacemaker's infinities.
pub fn score(text: &str) -> Option<i64> {
    match text.trim().to_ascii_uppercase().as_str() {
        "INFINITY" | "+INFINITY" | "INF" => Some(INFINITY),
        "-INFINITY" | "-INF" => Some(-INFINITY),
        // Pacemaker drops a fraction.
        number => number
            .split('.')
            .next()?
            .parse()
            .ok()
            .map(|number: i64| number.clamp(-INFINITY, INFINITY)),
    }
}

impl Node {
    /// Whether it is a full member, rather than a remote node or a guest.
    pub fn is_cluster_node(&self) -> bool {
        self.attributes
            .get("#kind")
            .is_some_and(|kind| kind == "cluster")
    }
}

impl Operation {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.settings
            .get(name)
            .map(|setting| setting.value.as_str())
    }
}

impl Resource {
    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw::at(&self.span, message).about(&self.id)
    }

    pub fn is_fence_device(&self) -> bool {
        self.agent.starts_with("stonith:")
    }

    /// Whether it is a unit or an init script, which can only start, stop and be monitored.
    pub fn is_system_service(&self) -> bool {
        matches!(
            self.agent.split(':').next(),
            Some("systemd" | "service" | "lsb" | "upstart")
        )
    }
}

impl Cib {
    pub fn find(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    /// Whether it has nothing that Pacemaker could run.
    pub fn is_empty(&self) -> bool {
        !self
            .resources
            .iter()
            .any(|resource| matches!(resource.kind, Kind::Primitive | Kind::Bundle))
    }

    /// Whether nothing is left out that could change a score.
    pub fn is_fully_evaluated(&self) -> bool {
        self.unevaluated.is_empty() && self.unread.is_empty()
    }

    pub fn node(&self, name: &str) -> Option<usize> {
        self.nodes
            .iter()
            .position(|node| node.name.eq_ignore_ascii_case(name))
    }

    /// Whether it is the name of a node that a bundle makes for one of its containers.
    pub fn is_replica(&self, node: &str) -> bool {
        let owner = node
            .rsplit_once('-')
            .filter(|(_, number)| number.parse::<u32>().is_ok())
            .and_then(|(id, _)| self.find(id));
        owner.is_some_and(|owner| self.resources[owner].kind == Kind::Bundle)
    }

    pub fn primitives(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.resources
            .iter()
            .enumerate()
            .filter(|(_, resource)| resource.kind == Kind::Primitive)
    }

    pub fn fence_devices(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.primitives()
            .filter(|(_, resource)| resource.is_fence_device())
    }

    /// The resource, its parent and so on.
    pub fn lineage(&self, resource: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(resource), |&child| self.resources[child].parent)
    }

    pub fn top(&self, resource: usize) -> usize {
        self.lineage(resource).last().unwrap_or(resource)
    }

    /// The primitives in or beneath it.
    pub fn members(&self, resource: usize) -> Vec<usize> {
        match &self.resources[resource] {
            Resource {
                kind: Kind::Primitive,
                ..
            } => vec![resource],
            Resource { children, .. } => children
                .iter()
                .flat_map(|&child| self.members(child))
                .collect(),
        }
    }

    /// A meta-attribute, inherited from parents and defaults.
    pub fn meta(&self, resource: usize, name: &str) -> Option<&str> {
        let sets = self
            .lineage(resource)
            .map(|owner| &self.resources[owner].meta)
            .chain([&self.resource_defaults]);
        sets.filter_map(|set| set.get(name))
            .find(|setting| !setting.conditional)
            .map(|setting| setting.value.as_str())
    }

    /// Whether a meta-attribute is set or inherited, even if only under a rule.
    pub fn has_meta(&self, resource: usize, name: &str) -> bool {
        self.lineage(resource)
            .any(|owner| self.resources[owner].meta.contains_key(name))
            || self.resource_defaults.contains_key(name)
    }

    pub fn flag(&self, resource: usize, name: &str) -> Option<bool> {
        self.meta(resource, name).and_then(ocfkit_ocf::boolean)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties
            .get(name)
            .map(|setting| setting.value.as_str())
    }

    /// The names and values of all resources' parameters.
    pub fn parameters(&self) -> impl Iterator<Item = (&String, &String)> {
        self.resources
            .iter()
            .flat_map(|resource| &resource.parameters)
            .map(|(name, setting)| (name, &setting.value))
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::among(self.parameters())
    }

    pub fn is_cloned(&self, resource: usize) -> bool {
        matches!(
            self.resources[self.top(resource)].kind,
            Kind::Clone | Kind::Bundle
        )
    }

    /// Whether it is, or is in, a group whose members need not share a node.
    pub fn is_loosely_grouped(&self, resource: usize) -> bool {
        self.lineage(resource).any(|it| {
            self.resources[it].kind == Kind::Group && self.flag(it, "collocated") == Some(false)
        })
    }

    /// Pacemaker ignores a colocation with a role that cannot occur, unless it is the role of a plain clone followed.
    pub fn applies(&self, colocation: &Colocation) -> bool {
        let can_occur = |(resource, role): (usize, Role)| {
            role == Role::Started || self.promoted_max(resource).is_some()
        };
        can_occur(colocation.dependent)
            && (can_occur(colocation.primary) || self.is_cloned(colocation.primary.0))
    }

    pub fn is_ever_promoted(&self, resource: usize) -> bool {
        let target = self
            .meta(resource, "target-role")
            .unwrap_or_default()
            .to_ascii_lowercase();
        self.promoted_max(resource).is_some_and(|max| max > 0)
            && !matches!(&*target, "unpromoted" | "slave")
    }

    /// How many instances may be promoted, if it belongs to a promotable clone.
    pub fn promoted_max(&self, resource: usize) -> Option<usize> {
        let limit = ["promoted-max", "master-max"]
            .iter()
            .find_map(|name| self.meta(resource, name)?.trim().parse().ok());
        (self.is_cloned(resource) && self.flag(self.top(resource), "promotable") == Some(true))
            .then(|| limit.unwrap_or(1))
    }
}
