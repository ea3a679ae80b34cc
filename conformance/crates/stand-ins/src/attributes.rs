//! All that the stand-ins store: attributes in the CIB and in the attribute daemon, and bans.

use std::collections::BTreeSet;

use ocfkit_cib::{INFINITY, parse_score};
use ocfkit_ocf::{Pacemaker, ReleaseChange};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::cluster::SimulatedCluster;
use crate::output::ToolError;

/// In the place of a node, for what belongs to none.
pub const NO_NODE: &str = "";

/// Where an attribute is kept.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    #[serde(rename = "Config")]
    ClusterProperty,
    /// A permanent node attribute.
    Forever,
    /// A transient node attribute.
    Reboot,
    /// Known to the attribute daemon alone.
    Private,
    #[serde(rename = "Capacity")]
    NodeUtilization,
    #[serde(rename = "Demand")]
    ResourceUtilization,
    /// A constraint that keeps the resource of this name from a node.
    Ban,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attribute {
    pub scope: Scope,
    pub node: String,
    pub name: String,
    /// The id of its set.
    pub set: String,
    pub id: String,
    /// `None` once deleted, since the attribute daemon remembers the name.
    pub value: Option<String>,
}

impl Attribute {
    fn is_transient(&self) -> bool {
        matches!(self.scope, Scope::Reboot | Scope::Private)
    }
}

/// Which attributes a call means. A field that is `None` matches any.
#[derive(Clone, Copy)]
pub struct Selector<'a> {
    pub scope: Scope,
    pub node: &'a str,
    pub name: Option<&'a str>,
    pub set: Option<&'a str>,
    pub id: Option<&'a str>,
}

impl<'a> Selector<'a> {
    pub fn new(scope: Scope, node: &'a str, name: Option<&'a str>) -> Self {
        Self {
            scope,
            node,
            name,
            set: None,
            id: None,
        }
    }

    fn matches(self, attribute: &Attribute) -> bool {
        self.scope == attribute.scope
            && self.node == attribute.node
            && self.name.is_none_or(|name| name == attribute.name)
            && self.set.is_none_or(|set| set == attribute.set)
            && self.id.is_none_or(|id| id == attribute.id)
    }

    /// A new attribute, with the ids that Pacemaker makes up where none are given.
    fn create(self, cluster: &SimulatedCluster, value: Option<String>) -> Attribute {
        let name = self.name.unwrap_or_default();
        let set = match self.set {
            Some(set) => set.into(),
            None => self.default_set(cluster),
        };
        let id = match self.id {
            Some(id) => id.into(),
            None => format!("{set}-{name}").replace([':', '#'], "."),
        };
        Attribute {
            scope: self.scope,
            node: self.node.into(),
            name: name.into(),
            set,
            id,
            value,
        }
    }

    fn default_set(self, cluster: &SimulatedCluster) -> String {
        let node_id = cluster.node_id(self.node).unwrap_or_default();
        match self.scope {
            Scope::ClusterProperty => "cib-bootstrap-options".into(),
            Scope::Forever => format!("nodes-{node_id}"),
            Scope::NodeUtilization => format!("nodes-{node_id}-utilization"),
            Scope::ResourceUtilization => format!("{}-utilization", cluster.resource),
            Scope::Reboot | Scope::Private | Scope::Ban => format!("status-{node_id}"),
        }
    }
}

/// A value as a daemon receives it. Some releases mangle white space on the way.
fn as_received(value: &str, pacemaker: Pacemaker) -> String {
    if pacemaker.has(ReleaseChange::FaithfulValues) {
        return value.into();
    }
    value
        .replace('\t', "    ")
        .replace('\n', "\\n")
        .replace('\r', "\\r")
}

/// What `value++` or `value+=NUMBER` makes of the old value; `None` for any other value.
fn apply_increment(value: &str, old: Option<&str>) -> Option<String> {
    let increment = match value.strip_prefix("value+")?.split_at_checked(1)? {
        ("+", _) => 1,
        ("=", number) => parse_score(number).unwrap_or(0),
        _ => return None,
    };
    let sum = old.and_then(parse_score).unwrap_or(0) + increment;
    Some(sum.clamp(-INFINITY, INFINITY).to_string())
}

/// What the CIB stores when it is sent `value`.
fn value_in_cib(value: &str, old: Option<&str>, pacemaker: Pacemaker) -> String {
    let value = as_received(value, pacemaker);
    let Some(sum) = apply_increment(&value, old) else {
        return value;
    };
    if !pacemaker.has(ReleaseChange::LiteralIncrement) {
        return sum;
    }
    match old.map(parse_score) {
        None => value,
        Some(Some(old)) if old.abs() == INFINITY => old.to_string(),
        Some(_) => sum,
    }
}

/// What the attribute daemon stores when it is sent `value`.
fn value_in_daemon(value: &str, old: Option<&str>, pacemaker: Pacemaker) -> String {
    let is_old_text = old.is_some_and(|old| parse_score(old).is_none());
    match apply_increment(value, old) {
        Some(_) if is_old_text && pacemaker.has(ReleaseChange::IncrementOfText) => "0".into(),
        Some(sum) => sum,
        None => as_received(value, pacemaker),
    }
}

/// The attributes that Pacemaker itself sets.
fn built_in_attributes(cluster: &SimulatedCluster) -> Vec<Attribute> {
    let release = cluster.pacemaker.release();
    let mut attributes = Vec::new();
    for (name, value) in [
        ("have-watchdog", "false"),
        ("dc-version", release.version),
        ("cluster-infrastructure", "corosync"),
        ("cluster-name", "ocfkit"),
    ] {
        let property = Selector::new(Scope::ClusterProperty, NO_NODE, Some(name));
        attributes.push(property.create(cluster, Some(value.into())));
    }
    for node in &cluster.nodes {
        let feature_set = Selector::new(Scope::Reboot, node, Some("#feature-set"));
        attributes.push(feature_set.create(cluster, Some(release.feature_set.into())));
    }
    attributes
}

/// Everything that has been set through the stand-ins.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Attributes {
    entries: Vec<Attribute>,
}

impl Attributes {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds Pacemaker's own attributes for one call. They stay only if it changes them.
    pub(crate) fn with_built_in<T>(
        &mut self,
        cluster: &SimulatedCluster,
        call: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut built_in = built_in_attributes(cluster);
        built_in.retain(|attribute| self.entries.iter().all(|stored| stored.id != attribute.id));
        self.entries.splice(..0, built_in.clone());
        let result = call(self);
        let is_unchanged = |attribute: &Attribute| {
            built_in
                .iter()
                .any(|original| original.id == attribute.id && original.value == attribute.value)
        };
        self.entries.retain(|attribute| !is_unchanged(attribute));
        result
    }

    /// Those that match and have a value, each with that value.
    pub(crate) fn find<'a>(
        &'a self,
        selector: Selector,
    ) -> impl Iterator<Item = (&'a Attribute, &'a str)> {
        self.entries
            .iter()
            .filter(move |attribute| selector.matches(attribute))
            .filter_map(|attribute| Some((attribute, attribute.value.as_deref()?)))
    }

    pub(crate) fn in_scope<'a>(
        &'a self,
        scope: Scope,
        node: &str,
    ) -> impl Iterator<Item = (&'a Attribute, &'a str)> {
        self.find(Selector::new(scope, node, None))
    }

    pub(crate) fn get(&self, scope: Scope, node: &str, name: &str) -> Option<&str> {
        let (_, value) = self.find(Selector::new(scope, node, Some(name))).next()?;
        Some(value)
    }

    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.get(Scope::ClusterProperty, NO_NODE, name)
    }

    /// The index of the one attribute that matches, if any does.
    fn unique_match(&self, selector: Selector) -> Result<Option<usize>, ToolError> {
        let mut matches =
            (0..self.entries.len()).filter(|index| selector.matches(&self.entries[*index]));
        let first = matches.next();
        if matches.next().is_some() {
            return Err(ToolError::unsupported("a name that stands in several sets"));
        }
        Ok(first)
    }

    pub(crate) fn write_to_cib(
        &mut self,
        cluster: &SimulatedCluster,
        selector: Selector,
        value: &str,
    ) -> Result<(), ToolError> {
        let index = self.unique_match(selector)?;
        let old = index.and_then(|index| self.entries[index].value.as_deref());
        let value = Some(value_in_cib(value, old, cluster.pacemaker));
        match index {
            Some(index) => self.entries[index].value = value,
            None => self.entries.push(selector.create(cluster, value)),
        }
        Ok(())
    }

    pub(crate) fn delete_from_cib(
        &mut self,
        selector: Selector,
    ) -> Result<Option<Attribute>, ToolError> {
        let index = self.unique_match(selector)?;
        Ok(index.map(|index| self.entries.remove(index)))
    }

    /// All that the attribute daemon knows of, on any node.
    pub(crate) fn transient(&self) -> impl Iterator<Item = &Attribute> {
        self.entries
            .iter()
            .filter(|attribute| attribute.is_transient())
    }

    /// Sets an attribute through the attribute daemon, or without a value deletes it.
    pub(crate) fn update_in_daemon(
        &mut self,
        cluster: &SimulatedCluster,
        requested: Selector,
        value: Option<&str>,
    ) {
        // The first write of a name, on any node, decides its scope and its set.
        let first = self
            .transient()
            .find(|attribute| Some(&*attribute.name) == requested.name)
            .cloned();
        let scope = first.as_ref().map_or(requested.scope, |first| first.scope);
        let set = match &first {
            // Each node has a default set of its own.
            Some(first) if first.set.starts_with("status-") => None,
            Some(first) => Some(first.set.as_str()),
            None => requested.set,
        };
        let target = Selector::new(scope, requested.node, requested.name);
        let index = self
            .entries
            .iter()
            .position(|stored| target.matches(stored));
        let old = index.and_then(|index| self.entries[index].value.as_deref());
        let value = value.map(|value| value_in_daemon(value, old, cluster.pacemaker));
        match index {
            Some(index) if old.is_some() => self.entries[index].value = value,
            _ => {
                self.entries.retain(|stored| !target.matches(stored));
                let created = Selector { set, ..target }.create(cluster, value);
                self.entries.push(created);
            }
        }
    }

    /// Does [`Self::update_in_daemon`] for each name that matches.
    pub(crate) fn update_matching_in_daemon(
        &mut self,
        cluster: &SimulatedCluster,
        node: &str,
        pattern: &Regex,
        value: Option<&str>,
    ) {
        let names: BTreeSet<String> = self
            .transient()
            .map(|attribute| attribute.name.clone())
            .collect();
        for name in names.iter().filter(|name| pattern.is_match(name)) {
            let selector = Selector::new(Scope::Reboot, node, Some(name));
            self.update_in_daemon(cluster, selector, value);
        }
    }

    /// A node's attribute of any lifetime, or else the cluster's property.
    pub fn value(&self, node: &str, name: &str) -> Option<&str> {
        [Scope::Reboot, Scope::Private, Scope::Forever]
            .into_iter()
            .find_map(|scope| self.get(scope, node, name))
            .or_else(|| self.property(name))
    }

    /// The names and values of node attributes, node utilization and cluster properties.
    pub fn into_name_value_pairs(self) -> impl Iterator<Item = (String, String)> {
        self.entries.into_iter().filter_map(|attribute| {
            let name = match attribute.scope {
                Scope::ResourceUtilization | Scope::Ban => return None,
                Scope::NodeUtilization => format!("#utilization-{}", attribute.name),
                _ => attribute.name,
            };
            Some((name, attribute.value?))
        })
    }

    pub fn forget_transient(&mut self) {
        self.entries.retain(|attribute| !attribute.is_transient());
    }

    /// The promotion score. A transient one overrides a permanent one.
    pub fn promotion_score(&self, node: &str, resource: &str, clone_number: u32) -> Option<&str> {
        let names = [
            format!("master-{resource}:{clone_number}"),
            format!("master-{resource}"),
        ];
        names.iter().find_map(|name| {
            self.get(Scope::Reboot, node, name)
                .or_else(|| self.get(Scope::Forever, node, name))
        })
    }
}
