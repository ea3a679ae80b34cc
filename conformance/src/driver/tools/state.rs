//! What the stand-ins know: the cluster as the driver describes it, and the attributes set so far.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::arguments::Refusal;
use crate::driver::Mode;
use crate::ocf::State;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    /// Ours first.
    pub nodes: Vec<String>,
    pub resource: String,
    pub provider: String,
    pub kind: String,
    pub parameters: BTreeMap<String, String>,
    pub mode: Mode,
    pub notify: bool,
    /// What Pacemaker believes; `None` while there is no cluster.
    pub state: Option<State>,
    pub failing: bool,
}

impl Cluster {
    pub fn node_id(&self, node: &str) -> Option<usize> {
        self.nodes.iter().position(|known| known.eq_ignore_ascii_case(node)).map(|index| index + 1)
    }

    /// The node's own spelling of its name, or ours for none.
    pub(super) fn node(&self, name: Option<&str>) -> Result<&str, Refusal> {
        let name = name.filter(|name| !matches!(*name, "auto" | "localhost" | "")).unwrap_or(&self.nodes[0]);
        let id = self
            .node_id(name)
            .ok_or_else(|| Refusal::no_such_object(format!("Could not map name={name} to a UUID")))?;
        Ok(&self.nodes[id - 1])
    }

    pub fn role(&self) -> &'static str {
        match self.state {
            None | Some(State::Stopped) => "Stopped",
            Some(state) if state.is_promoted() => "Promoted",
            _ if self.mode == Mode::Promotable => "Unpromoted",
            _ => "Started",
        }
    }

    pub fn clone_id(&self) -> Option<String> {
        (self.mode != Mode::Plain).then(|| format!("{}-clone", self.resource))
    }

    pub fn clone_meta(&self) -> Vec<(&'static str, &'static str)> {
        let settings = [("promotable", self.mode == Mode::Promotable), ("notify", self.notify)];
        settings.into_iter().filter(|(_, on)| *on).map(|(name, _)| (name, "true")).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// A cluster property.
    Config,
    Forever,
    Reboot,
    /// Known to the attribute daemon alone.
    Private,
}

#[derive(Serialize, Deserialize)]
pub struct Attribute {
    pub scope: Scope,
    /// Empty for a cluster property.
    pub node: String,
    pub name: String,
    pub set: Option<String>,
    /// The attribute daemon remembers the name of a deleted attribute.
    pub value: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Attributes(pub Vec<Attribute>);

impl Attributes {
    pub fn of(&self, scope: Scope, node: &str) -> impl Iterator<Item = (&Attribute, &str)> {
        let here = self.0.iter().filter(move |attribute| attribute.scope == scope && attribute.node == node);
        here.filter_map(|attribute| Some((attribute, attribute.value.as_deref()?)))
    }

    pub fn get<'a>(&'a self, scope: Scope, node: &str, name: &str) -> Option<&'a str> {
        self.0.iter().find(|known| (known.scope, &*known.node, &*known.name) == (scope, node, name))?.value.as_deref()
    }

    pub fn put(&mut self, scope: Scope, node: &str, name: &str, set: Option<&str>, value: Option<&str>) {
        let old = self.get(scope, node, name).and_then(|old| old.parse::<i64>().ok()).unwrap_or(0);
        let increment = value
            .and_then(|value| value.strip_prefix("value+"))
            .and_then(|rest| if rest == "+" { Some(1) } else { rest.strip_prefix('=')?.parse().ok() });
        let value = increment.map(|by: i64| old.saturating_add(by).to_string()).or(value.map(String::from));
        self.0.retain(|known| (known.scope, &*known.node, &*known.name) != (scope, node, name));
        self.0.push(Attribute { scope, node: node.into(), name: name.into(), set: set.map(String::from), value });
    }

    /// A node's attribute of any lifetime, or else the cluster's property.
    pub fn value(&self, node: &str, name: &str) -> Option<&str> {
        let places = [(Scope::Reboot, node), (Scope::Private, node), (Scope::Forever, node), (Scope::Config, "")];
        places.into_iter().find_map(|(scope, node)| self.get(scope, node, name))
    }

    pub fn forget_transient(&mut self) {
        self.0.retain(|attribute| matches!(attribute.scope, Scope::Config | Scope::Forever));
    }

    /// A transient score overrides a permanent one.
    pub fn score(&self, node: &str, resource: &str, clone_number: u32) -> Option<&str> {
        let names = [format!("master-{resource}:{clone_number}"), format!("master-{resource}")];
        names
            .iter()
            .find_map(|name| self.get(Scope::Reboot, node, name).or_else(|| self.get(Scope::Forever, node, name)))
    }
}

/// One call of a stand-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub command: Vec<String>,
    pub code: u8,
    /// What the stand-in could not do.
    pub unsupported: Option<String>,
}
