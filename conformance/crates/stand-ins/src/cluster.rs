//! The cluster that the stand-ins answer for, and the record of a call to them.

use std::collections::BTreeMap;
use std::fmt;

use ocfkit_ocf::{CloneMode, Pacemaker, State};
use serde::{Deserialize, Serialize};

use crate::output::ToolError;

/// The resource's role on our node.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Stopped,
    Started,
    Unpromoted,
    Promoted,
}

impl Role {
    pub(crate) fn is_active(self) -> bool {
        self != Self::Stopped
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stopped => "Stopped",
            Self::Started => "Started",
            Self::Unpromoted => "Unpromoted",
            Self::Promoted => "Promoted",
        })
    }
}

/// The cluster as the driver describes it to the stand-ins.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct SimulatedCluster {
    pub pacemaker: Pacemaker,
    /// Ours first.
    pub nodes: Vec<String>,
    pub resource: String,
    pub provider: String,
    #[serde(rename = "kind")]
    pub agent_type: String,
    pub parameters: BTreeMap<String, String>,
    pub mode: CloneMode,
    pub notify: bool,
    /// What Pacemaker believes; `None` while there is no cluster.
    pub state: Option<State>,
    /// Whether the tools fail as if they could not connect.
    pub failing: bool,
}

/// Whether the caller has been told its node, as an agent is in any action.
pub(crate) fn is_called_by_agent() -> bool {
    std::env::var_os("OCF_RESKEY_CRM_meta_on_node").is_some()
}

impl SimulatedCluster {
    pub(crate) fn agent_name(&self) -> String {
        format!("ocf:{}:{}", self.provider, self.agent_type)
    }

    pub(crate) fn local_node(&self) -> &str {
        &self.nodes[0]
    }

    /// The nodes' ids and names.
    pub(crate) fn numbered_nodes(&self) -> impl Iterator<Item = (u32, &str)> {
        (1..).zip(self.nodes.iter().map(String::as_str))
    }

    pub(crate) fn node_id(&self, node: &str) -> Option<usize> {
        self.nodes
            .iter()
            .position(|known| known.eq_ignore_ascii_case(node))
            .map(|index| index + 1)
    }

    /// The cluster's own spelling of a node's name. No name means the local node.
    pub(crate) fn resolve_node(&self, name: Option<&str>) -> Result<&str, ToolError> {
        let means_local = |name: &str| {
            is_called_by_agent() && matches!(&*name.to_ascii_lowercase(), "auto" | "localhost")
        };
        let name = name
            .filter(|name| !means_local(name))
            .unwrap_or(self.local_node());
        let id = self.node_id(name).ok_or_else(|| {
            ToolError::no_such_object(format!("Could not map name={name} to a UUID"))
        })?;
        Ok(&self.nodes[id - 1])
    }

    pub(crate) fn role(&self) -> Role {
        match self.state {
            None | Some(State::Stopped) => Role::Stopped,
            Some(state) if state.is_promoted() => Role::Promoted,
            _ if self.is_promotable() => Role::Unpromoted,
            _ => Role::Started,
        }
    }

    pub(crate) fn is_clone(&self) -> bool {
        self.mode != CloneMode::Plain
    }

    pub(crate) fn is_promotable(&self) -> bool {
        self.mode == CloneMode::Promotable
    }

    pub(crate) fn clone_id(&self) -> Option<String> {
        self.is_clone().then(|| format!("{}-clone", self.resource))
    }

    /// The clone's meta attributes.
    pub(crate) fn clone_meta(&self) -> Vec<(&'static str, &'static str)> {
        let mut meta = Vec::new();
        if self.is_promotable() {
            meta.push(("promotable", "true"));
        }
        if self.notify {
            meta.push(("notify", "true"));
        }
        meta
    }
}

/// One call of a stand-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub command: Vec<String>,
    pub code: u8,
    /// What the stand-in could not do.
    pub unsupported: Option<String>,
    /// Why this release refuses what others take.
    #[serde(rename = "lack")]
    pub release_difference: Option<String>,
}
